"""The types of object that LIBERO-PRO adds. Each is a stock type with another model file."""

from collections.abc import Set
from typing import Any

from affordwire.sim.stock import libero_envs

LIKE = {
    "bigger_akita_black_bowl": "akita_black_bowl",
    "bigger_alphabet_soup": "alphabet_soup",
    "black_bowl": "akita_black_bowl",
    "blue_ketchup": "alphabet_soup",
    "brown_rack": "wine_rack",
    "green_bbq_sauce": "bbq_sauce",
    "green_butter": "butter",
    "green_chocolate_pudding": "chocolate_pudding",
    "red_alphabet_soup": "alphabet_soup",
    "red_basket": "basket",
    "red_cream_cheese": "cream_cheese",
    "red_salad_dressing": "salad_dressing",
    "white_bottle": "wine_bottle",
    "white_porcelain_mug": "porcelain_mug",
    "yellow_cabinet": "wooden_cabinet",
    "yellow_milk": "alphabet_soup",
    "yellow_moka_pot": "moka_pot",
    "yellow_plate": "plate",
    "yellow_stove": "flat_stove",
    "yellow_tomato_sauce": "tomato_sauce",
}
"""For each, a stock type with the same assets' folder, joints and orientation when it is placed."""


def register_pro_objects(kinds: Set[str]) -> None:
    """Tell LIBERO of those among `kinds` that it lacks. A user's class of the same name stays."""
    registry = libero_envs().base_object
    for kind in (LIKE.keys() & kinds) - registry.OBJECTS_DICT.keys():
        registry.OBJECTS_DICT[kind] = made = _subclass(registry.OBJECTS_DICT[LIKE[kind]], kind)
        if LIKE[kind] in registry.VISUAL_CHANGE_OBJECTS_DICT:
            registry.VISUAL_CHANGE_OBJECTS_DICT[kind] = made


def _subclass(stock: type, kind: str) -> type:
    def __init__(self: Any, name: str = kind, **options: Any) -> None:
        stock.__init__(self, name, kind, **options)  # type: ignore[misc]

    # LIBERO takes an object's category from the name of its class.
    return type(kind.title().replace("_", ""), (stock,), {"__init__": __init__})
