"""Starting or joining Ray, without its outward defaults."""

from afterturn.pipeline.launcher.cluster.connection import Cluster
from afterturn.pipeline.launcher.cluster.embedded import ClusterError

__all__ = ["Cluster", "ClusterError"]
