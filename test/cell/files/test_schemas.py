import jsonschema
import pytest
from support.shared_data import REPOSITORY, shared_data

from cell_scene.cell.files.schemas import MODELS, schema_of, schema_text
from cell_scene.cell.files.yaml_reader import read_yaml
from cell_scene.example import EXAMPLE_CELL
from cell_scene.model.findings import Findings


@pytest.mark.parametrize("word", MODELS)
def test_the_published_schema_is_the_model_s(word):
    jsonschema.Draft202012Validator.check_schema(schema_of(word))
    published = (REPOSITORY / "schemas" / f"{word}.schema.json").read_text()
    assert published == schema_text(word), "run: python -m cell_scene.cell.files.schemas schemas"


def faults(word, document):
    return [error.message for error in jsonschema.Draft202012Validator(schema_of(word)).iter_errors(document)]


@pytest.mark.parametrize("folder", [lambda: EXAMPLE_CELL.parent, lambda: shared_data("ocm")], ids=["example", "OCM"])
def test_real_files_satisfy_the_schemas(folder):
    paths = [path for path in folder().rglob("*.yaml") if path.stem in MODELS]
    assert len(paths) >= 8
    for path in paths:
        assert faults(path.stem, read_yaml(path, Findings())) == [], path


def test_an_editor_sees_a_misspelt_key_but_allows_a_partial_instance():
    assert faults("cell", {"extends": "a.yaml", "modules": [{"instance": "nest1", "signals": "open"}]}) == []
    assert "margin" in faults("cell", {"margin": 5})[0]
