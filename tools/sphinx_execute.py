"""A Sphinx extension that executes the chapters side by side, where MyST-NB would take them in turn."""

import os
from pathlib import Path

import nbformat
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

from tools.execution import execute, for_each


def setup(app: Sphinx) -> None:
    executed: dict[Path, str] = {}

    def take_over(app: Sphinx, config: Config) -> None:
        if os.environ.get("VBL_STORED_OUTPUTS") == "1":
            config.nb_execution_mode = "off"
        elif config.nb_execution_mode == "force":
            config.nb_execution_mode = "off"
            app.connect("env-before-read-docs", execute_chapters)

    def execute_chapters(app: Sphinx, env: BuildEnvironment, docnames: list[str]) -> None:
        paths = (Path(env.doc2path(name)) for name in docnames)
        for_each(execute_chapter, [path for path in paths if path.suffix == ".ipynb"])

    def execute_chapter(path: Path) -> None:
        notebook = nbformat.read(path, as_version=4)
        execute(notebook, path)
        executed[path] = nbformat.writes(notebook)

    def read_executed(app: Sphinx, docname: str, source: list[str]) -> None:
        source[0] = executed.pop(Path(app.env.doc2path(docname)), source[0])

    app.connect("config-inited", take_over, priority=900)
    app.connect("source-read", read_executed, priority=100)  # before the cells are translated
