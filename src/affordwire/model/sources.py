"""What the name of a checkpoint or a backbone means: a path here, or a repository on the Hub.

`runs/paper` could be either, and anyone can register that name on the Hub. So a name that is no
path here goes to the Hub only if it cannot be a mistyped path: it ends in `@revision`, this
machine has downloaded it before, or it belongs to the publisher of a supported backbone.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from affordwire.errors import AffordwireError

WEIGHTS = "model.safetensors"
SHIPPED = Path(__file__).with_name("nano-libero.safetensors")
"""The policy that comes with the package. A user's own run of that name comes first."""
GROUNDED = "backbone.safetensors"  # The weights in a folder of `pretrain`.
HEADER = "checkpoint.json"  # Marks a folder as a training checkpoint.
HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>.+))?", re.ASCII)
PUBLISHERS = ("Qwen/", "HuggingFaceTB/")
BACKBONE_FILES = ["*.json", "*.safetensors", "*.jinja", "*.txt"]


def find_checkpoint(source: str | Path) -> Path:
    """The safetensors file, or the training checkpoint's folder, that `source` names."""
    path = Path(source).expanduser()
    if path.is_file() or (path / HEADER).is_file():
        return path
    if find_lerobot_checkpoint(path):
        raise AffordwireError(f"{path} is LeRobot's. Give it to `affordwire eval`, or to LeRobot.")
    if (path / WEIGHTS).is_file():
        return path / WEIGHTS
    if path.suffix == ".safetensors" and (path.with_suffix("") / HEADER).is_file():
        return path.with_suffix("")
    if source == SHIPPED.stem:
        return SHIPPED
    if (path / GROUNDED).is_file():
        raise AffordwireError(f"{path} is a backbone, not a policy. Give it to `train --backbone`.")
    if path.is_dir():
        raise AffordwireError(
            f"{path} has no {WEIGHTS}. Let its training finish, or name one of its checkpoints/."
        )
    remedy = f"Give a run's folder, a checkpoint or {SHIPPED.stem}."
    repository, revision = _hub_id(str(source), WEIGHTS, remedy)
    from huggingface_hub import hf_hub_download

    with _downloading(source):
        return Path(hf_hub_download(repository, WEIGHTS, revision=revision))


def find_lerobot_checkpoint(source: str | Path) -> Path | None:
    """The model's folder, if `source` is that, a checkpoint or the output of `lerobot-train`."""
    inner = "", "pretrained_model", "checkpoints/last/pretrained_model"
    folders = (Path(source).expanduser() / one for one in inner)
    return next((one for one in folders if (one / "policy_preprocessor.json").is_file()), None)


def find_backbone(name: str) -> str:
    """What `model.network.build` takes for `--backbone`: `nano`, a folder or a Hub repository."""
    if name == "nano":
        return name
    folder = backbone_folder(name)
    if (folder / "run.json").is_file() if folder else name == SHIPPED.stem:
        raise AffordwireError(f"{name} is a policy, not a backbone. Give it to --init-from.")
    if folder:
        return str(folder.resolve())
    if name.startswith(PUBLISHERS) and "@" not in name:
        return name
    remedy = "Give --backbone nano, or the folder of `pretrain` or of a Qwen3-VL or SmolVLM model."
    repository, revision = _hub_id(name, "config.json", remedy)
    if revision is None:
        return repository
    from huggingface_hub import snapshot_download

    with _downloading(name):
        return snapshot_download(repository, revision=revision, allow_patterns=BACKBONE_FILES)


def backbone_folder(name: str) -> Path | None:
    """The folder on this machine that `--backbone` names, if it names one."""
    folder = Path(name).expanduser()
    return folder if name != "nano" and folder.is_dir() else None


def portable_name(backbone: str) -> str:
    """A backbone's name as files store it. Of an absolute path only the last part is kept."""
    path = Path(backbone)
    return f"./{path.name}" if backbone.startswith("~") or path.is_absolute() else backbone


def _hub_id(name: str, filename: str, remedy: str) -> tuple[str, str | None]:
    """The repository and revision of a name that is no path here, unless it may be a typo."""
    match = HUB_ID.fullmatch(name)
    if match is None or (Path(name).parent.is_dir() and not name.startswith(PUBLISHERS)):
        raise AffordwireError(f"{name} does not exist. {remedy}")
    repository, revision = match["repository"], match["revision"]
    if revision is None and not _is_cached(repository, filename):
        raise AffordwireError(
            f"{name} does not exist. {remedy} If you mean the repository of that name on the "
            f"Hugging Face Hub, add a revision: {name}@main."
        )
    return repository, revision


def _is_cached(repository: str, filename: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(repository, filename), str)


@contextmanager
def _downloading(name: str | Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The Hub's client passes on the errors of several libraries.
        raise AffordwireError(
            f"{name} could not be downloaded from the Hugging Face Hub ({type(error).__name__}). "
            "Check the name, the network and `hf auth login`, and run the command again."
        ) from error
