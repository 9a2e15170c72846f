import pytest

from afterturn.pipeline import InvalidInput
from afterturn.pipeline.launcher.settings import load_config
from afterturn.schemas.config import Config
from afterturn.schemas.toml import read_toml


def test_the_default_profile_lists_every_default():
    assert read_toml("default") == Config().model_dump(exclude_none=True)


def test_a_profile_is_found_by_name():
    assert load_config("style").gate == "always"


def test_a_home_can_have_its_own_config(tmp_path):
    (tmp_path / "config.toml").write_text("\ufeff[lora]\r\nrank = 7\r\nalpha = 14")
    assert load_config(None, tmp_path).lora.rank == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[lora]\nrnak = 4", "lora.rnak: unknown key"),
        ("[lora]\nrank = 0", "lora.rank: Input should be greater than 0"),
        ("[lora]\nrank = '4'", "lora.rank: Input should be a valid integer"),
        ("[lora]\nlayers = 'top'", "lora.layers: "),
        ("[optimizer]\nlearning_rate = nan", "optimizer.learning_rate: Input should be a finite number"),
        ("gate = 'open'", "gate: Input should be 'auto' or 'always'"),
        ("[lora\n", "line 1"),
    ],
)
def test_a_bad_config_names_its_cause(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InvalidInput, match=cause):
        load_config(tmp_path / "bad.toml")


def test_a_missing_config_lists_the_profiles():
    with pytest.raises(InvalidInput, match=r"no such file or profile .*default"):
        load_config("nothing.toml")
