"""Stored graphs that are well formed, but make no sense."""

import copy
import dataclasses
import json

import onnx

from lef_reader import GRAPH, rewrite

INTEGERS = [-(2**63), -(2**31), -2, -1, 0, 1, 2, 3, 4, 5, 7, 8, 9, 64, 2**31, 2**40, 2**63 - 1]
REALS = ["nan", "inf", "-inf", -1.0, 0.0, 1e-30, 1e30]
TYPES = [1, 2, 3, 6, 7, 8, 9, 10, 11, 22]
SIZES = [0, 1, 2, 3, 5, 17]
CONTAINERS = ["tensor", "sequence", "optional", "optional sequence", "maps"]


def with_constant_inputs(case):
    """A node test whose inputs after the first are initializers, as weights are; or None."""
    model = case.model()
    ports = list(model.graph.input)[1:]
    if not ports or not all(port.type.HasField("tensor_type") for port in ports):
        return None
    for index, port in enumerate(ports, 1):
        model.graph.initializer.append(onnx.load_tensor(case.folder / f"input_{index}.pb"))
        model.graph.initializer[-1].name = port.name
    del model.graph.input[1:]
    return model


def graphs_in(graph):
    yield graph
    for node in graph.get("nodes", []):
        for body in node.get("bodies", []):
            yield from graphs_in(body)


def changed_list(items, fresh, random):
    items = list(items)
    action = random.randrange(6) if items else 0
    if action == 0:
        items.insert(random.randrange(len(items) + 1), fresh())
    elif action == 1:
        del items[random.randrange(len(items))]
    elif action == 2:
        items = random.choice([[], items[::-1], [fresh()] * len(items)])
    else:
        items[random.randrange(len(items))] = fresh()
    return items


def change_type(outline, random):
    if not isinstance(outline, dict):  # an earlier change has replaced it
        return
    action = random.randrange(8)
    if action < 2:
        outline["type"] = random.choice(TYPES)
    elif action == 2:
        outline["container"] = random.choice(CONTAINERS)
    else:
        sizes = [*SIZES, None]
        outline["shape"] = changed_list(
            outline.get("shape", []), lambda: random.choice(sizes), random
        )


def changed(value, random):
    if isinstance(value, list):
        return changed_list(value, lambda: changed(random.choice(value or [0]), random), random)
    if isinstance(value, dict):
        change_type(value, random)
        return value
    if isinstance(value, int):
        return random.choice([*INTEGERS, value - 1, value + 1, value * 2])
    if isinstance(value, float):
        return random.choice(REALS)
    return random.choice(
        ["", "#0", "#1", "linear", "nearest", "reflect", "add", 1, ["*", "#0", -1]]
    )


def change_node(node, random):
    attributes = node.get("attributes", {})
    action = random.randrange(12)
    if action < 7 and attributes:
        name = random.choice(sorted(attributes))
        attributes[name] = changed(attributes[name], random)
        if action == 0:
            del attributes[name]
    elif action == 7:
        node["outputs"] = changed_list(node["outputs"], dict, random)
    elif "results" in node and action < 4:
        change_type(random.choice(node["results"]), random)
    else:
        last = max((number or 0 for number in node["inputs"]), default=0)
        choices = [*range(last + 2), None]
        node["inputs"] = changed_list(node["inputs"], lambda: random.choice(choices), random)


def change_input(model, random):
    index = random.randrange(len(model["inputs"]))
    change_type(model["inputs"][index], random)
    stored = model["inputs"][index] | {}
    if "shape" in stored:
        stored["shape"] = [size if isinstance(size, int) else None for size in stored["shape"]]
    model["graph"]["inputs"][index] = stored


def change_tensor(entries, random):
    """The same bytes in another shape, or other bytes."""
    index = random.choice([i for i, entry in enumerate(entries) if entry.kind != GRAPH])
    entry = entries[index] = dataclasses.replace(entries[index])
    entry.shape = random.choice(
        [entry.shape[::-1], [1, *entry.shape], entry.shape[1:], entry.shape]
    )
    if random.randrange(2):
        entry.content = random.choice([b"\0", b"\x7f", b"\xff"]) * len(entry.content)


def change_graph(graph, random):
    key = random.choice(["inputs", "outputs", "parameters", "sizes"])
    if key == "inputs" and graph.get(key):
        change_type(random.choice(graph[key]), random)
    elif key == "sizes":
        graph[key] = []
    else:
        graph[key] = changed(graph.get(key, []), random)


def mutant(lef, random):
    """The bytes of `lef` with one or two changes, and with right checksums."""
    model, entries = copy.deepcopy(lef.graph()), list(lef.entries)
    graphs = list(graphs_in(model["graph"]))
    nodes = [node for graph in graphs for node in graph.get("nodes", [])]
    for _ in range(random.choice([1, 1, 2])):
        action = random.randrange(12)
        if action < 4 and model["inputs"]:
            change_input(model, random)
        elif action == 4 and len(entries) > 1:
            change_tensor(entries, random)
        elif not nodes or (action < 8 and len(graphs) > 1):
            change_graph(random.choice(graphs), random)
        else:
            change_node(random.choice(nodes), random)
    # The stored types would give most changes away before a shape rule met them.
    for node in nodes:
        node["outputs"] = [{} for _ in node["outputs"]]
    content = json.dumps(model).encode()
    return rewrite(
        [dataclasses.replace(e, content=content) if e.kind == GRAPH else e for e in entries]
    )
