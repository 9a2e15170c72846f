"""What `afterturn doctor` finds out. It needs no pipeline, changes no home and downloads nothing."""

from afterturn.pipeline.launcher.diagnosis.report import diagnose

__all__ = ["diagnose"]
