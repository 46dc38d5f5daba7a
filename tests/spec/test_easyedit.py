import pytest

import cskspec
from cskspec.errors import SpecError
from cskspec.spec import Edit

SETTINGS = """\
alg_name: "MEMIT"
model_name: "./models/small"
layers: [2, 3, 4]
fact_token: "subject_last"
v_num_grad_steps: 25
v_lr: 2e-1
v_weight_decay: 1e-3
kl_factor: 0.5
clamp_norm_factor: 4
mom2_update_weight: 15000
mom2_adjustment: true
rewrite_module_tmp: "transformer.h.{}.mlp.c_proj"
"""


@pytest.mark.parametrize("name", ["spec.yaml", "spec.csk"])
def test_init_carries_the_settings_into_a_tidy_spec(write, name, tmp_path):
    cskspec.init(name, settings=write("memit.yaml", SETTINGS))
    spec = cskspec.load_spec(name)
    assert spec.model.name == "./models/small"
    numbers = {"learning_rate": 0.2, "weight_decay": 0.001, "kl_weight": 0.5, "clamp": 4, "statistics_weight": 15000}
    assert spec.edit == Edit(method="memit_csk", token="subject", layers=(2, 3, 4), steps=24, **numbers)
    assert cskspec.fmt(name, write=False) == (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("old", "new", "line", "named"),
    [
        ('"MEMIT"', "ROME", 1, "alg_name"),
        ('"./models/small"', "[a]", 2, "model_name"),
        ("[2, 3, 4]", "[2, x]", 3, "layers"),
        ("subject_last", "subject_first", 4, "fact_token"),
        ("25", "many", 5, "v_num_grad_steps"),
        ("2e-1", "-1", 6, "v_lr"),
        ("true", "false", 11, "mom2_adjustment"),
        ("layers: [2, 3, 4]", "", 1, "layers"),
    ],
)
def test_what_cannot_be_carried_is_an_error_in_the_files_own_terms(write, tmp_path, old, new, line, named):
    with pytest.raises(SpecError) as raised:
        cskspec.init(settings=write("memit.yaml", SETTINGS.replace(old, new)))
    [error] = raised.value.diagnostics
    assert error.location[:2] == ("memit.yaml", line)
    assert named in error.message
    assert not (tmp_path / "spec.yaml").exists()
