"""How a study names its backbone."""

from pathlib import Path

BACKBONE_FILES = ["*.json", "*.safetensors", "*.jinja", "*.txt"]


def backbone_folder(name: str) -> Path | None:
    """The folder on this machine that `--backbone` names, if it names one."""
    folder = Path(name).expanduser()
    return folder if name != "nano" and folder.is_dir() else None


def portable_name(backbone: str) -> str:
    """A backbone's name as files store it. Of an absolute path only the last part is kept."""
    path = Path(backbone)
    return f"./{path.name}" if backbone.startswith("~") or path.is_absolute() else backbone
