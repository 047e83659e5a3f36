"""Spark finds a data source by itself in any installed package whose name starts with `pyspark_`."""

from splitplan.spark import SplitplanDataSource as DefaultSource

__all__ = ["DefaultSource"]
