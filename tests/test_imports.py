"""No modules import each other in a circle, not even inside functions or for types alone."""

from graphlib import TopologicalSorter

import grimp


def test_there_is_no_import_circle():
    graph = grimp.build_graph("buyagain", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    order = list(TopologicalSorter(imports).static_order())  # a CycleError names the circle

    parts = [f"buyagain.recommender.{name}" for name in ("answering.lookup", "core")]
    assert sorted(parts, key=order.index) == parts
