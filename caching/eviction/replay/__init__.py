"""Replaying a cache's history through the eviction planner, to advise on its capacity. See docs/capacity.md."""
