"""Imports point one way, down the table of layers in docs/architecture.md."""

import ast
import re
from graphlib import TopologicalSorter

from support import ROOT

PACKAGE = ROOT / "bmfi"
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")
ONLY_IN = {
    "click": {"cli"},
    "rich": {"cli", "report"},
    "matplotlib": {"report"},
    "jinja2": {"report"},
    "pyarrow": {"core", "tables"},
    "sklearn": {"sklearn", "evaluation"},
    "pickle": set(),
    "subprocess": set(),
}
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}


def depths():
    """Each folder or module at the top of the package, and its row in the page's table."""
    section = PAGE.partition("## Layers")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {
        name: depth
        for depth, cell in enumerate(first_cells)
        for name in re.findall(r"`(\w+)(?:/|\.py)`", cell)
    }


def layer(module):
    return module.split(".")[1]


def imports(module):
    """The dotted names that a module imports, by a statement or through `import_module`."""
    for node in ast.walk(TREES[module]):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=source, names=names, level=level):
                assert level == 0, f"{module} has a relative import"
                yield source
                yield from (f"{source}.{alias.name}" for alias in names)
            case ast.Call(func=ast.Name(id="import_module"), args=[ast.Constant(value=name)]):
                yield name


def modules_imported_by(module):
    for name in imports(module):
        if name in TREES:
            yield name
        elif re.fullmatch(r"bmfi\.\w+", name) and name != "bmfi.__version__":
            # A public name, as in `from bmfi import train`, comes through the top layer.
            yield f"{name}.__init__" if (PACKAGE / layer(name)).is_dir() else "bmfi.__init__"


PAIRS = {(module, other) for module in TREES for other in modules_imported_by(module)}


def test_the_page_places_every_part_of_the_package():
    assert set(depths()) == set(map(layer, TREES))


def test_no_module_imports_from_a_layer_above_it():
    depth = depths()
    assert len(PAIRS) > 100
    upward = {pair for pair in PAIRS if depth[layer(pair[1])] < depth[layer(pair[0])]}
    assert upward == set()


def test_there_are_no_cycles():
    sorter = TopologicalSorter()
    for module, other in PAIRS:
        sorter.add(module, other)
    sorter.prepare()  # This raises CycleError, which names the modules of the cycle.


def test_libraries_stay_in_their_layers():
    uses = {(module, name.split(".")[0]) for module in TREES for name in imports(module)}
    misplaced = [
        (module, library)
        for module, library in uses
        if library in ONLY_IN and layer(module) not in ONLY_IN[library]
    ]
    assert misplaced == []


def test_the_page_names_only_files_that_exist():
    paths = re.findall(r"[` ](\w+/[\w/]+\.py)\b", PAGE)
    assert len(paths) > 20
    assert [p for p in paths if not (PACKAGE / p).exists() and not (ROOT / p).exists()] == []


def test_nothing_is_evaluated():
    names = {n.id for tree in TREES.values() for n in ast.walk(tree) if isinstance(n, ast.Name)}
    assert not names & {"eval", "exec", "compile"}


# The one interface, the method itself, the option that chooses, and the file that names the choice.
KNOW_THE_VOTINGS = ("card.voting", "learn.published", "card.settings", "card.saved.document")


def questions_about_voting(tree):
    """Each place that compares with a voting's name, or reaches past the interface for it."""
    names = {"fitted", "paper", "vm1", "vm2"}
    for node in ast.walk(tree):
        match node:
            case ast.Compare() | ast.MatchValue():
                if any(isinstance(n, ast.Constant) and n.value in names for n in ast.walk(node)):
                    yield node
            case ast.Attribute(attr="method" | "rules", value=ast.Attribute(attr="voting")):
                yield node
            case ast.Name(id="PublishedVoting"):
                yield node


def test_only_one_interface_asks_which_voting_a_model_has():
    samples = ['a = s.voting != "fitted"', "m.card.voting.method", "isinstance(v, PublishedVoting)"]
    assert all(list(questions_about_voting(ast.parse(sample))) for sample in samples)
    asking = [
        (module, ast.unparse(question))
        for module, tree in TREES.items()
        if not module.removeprefix("bmfi.").startswith(KNOW_THE_VOTINGS)
        for question in questions_about_voting(tree)
    ]
    assert asking == []
