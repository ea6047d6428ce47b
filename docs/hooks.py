"""MkDocs hooks that put examples/ in the site, so that links to it work there and on GitHub."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    for example in ROOT.glob("examples/*.*"):
        files.append(File.generated(config, f"examples/{example.name}", abs_src_path=str(example)))
    return files


def on_page_markdown(markdown, **_):
    return markdown.replace("](../examples/", "](examples/")
