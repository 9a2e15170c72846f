from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[4] / "examples/training"


@pytest.fixture
def examples():
    return EXAMPLES


@pytest.fixture
def train(pipeline, name, tmp_path):
    """A short run on the example data. Keywords are sections of the config, laid over these."""

    def run(adapter=name, callbacks=(), resume=False, dry_run=False, **sections):
        config = {
            "method": {"rank": 4},
            "optimizer": {"learning_rate": 0.01},
            "training": {"max_steps": 4, "batch": 4},
            "evaluation": {"samples": 0, "test_samples": 0},
            "tracking": {"plot": False},
            "tasks": [{"train": str(EXAMPLES / "data/support.jsonl"), "train_rows": 16, "test": 0.1}],
        }
        for section, values in sections.items():
            config[section] = config.get(section, {}) | values if isinstance(values, dict) else values
        options = {"callbacks": callbacks, "resume": resume, "dry_run": dry_run}
        return pipeline.adapter(adapter).train(config, output=tmp_path / "runs" / adapter, **options)

    return run
