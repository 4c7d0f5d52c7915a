"""The content of figures."""

import base64
import io
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import srkit


def find_elements(figure, tag):
    return ElementTree.fromstring(figure.svg).findall(f"{{*}}{tag}")


def list_texts(figure):
    return [element.text for element in find_elements(figure, "text")]


def read_color_indices(figure, rows, columns):
    """Return the colour-map index of each heatmap cell, by panel."""
    panels = []
    for element in find_elements(figure, "image")[:-1]:
        data = element.get("{http://www.w3.org/1999/xlink}href").split(",")[1]
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(data))))
        panels.append(pixels[:: len(pixels) // rows, :: pixels.shape[1] // columns])
    return np.array(panels, int)


def test_facets_use_one_color_scale_and_preserve_orientation():
    sweep = srkit.solve("path:4", directed=True, gamma=[0.5, 0.9], probability=True)
    figure = sweep.plot()
    assert np.abs(read_color_indices(figure, 4, 4) / 253 - np.asarray(sweep) / 0.5).max() < 1 / 253
    assert {"γ = 0.5", "γ = 0.9", "From", "To"} <= set(list_texts(figure))
    assert list_texts(figure).count("Successor probability") == 1


def test_skewed_values_use_a_square_root_scale():
    sr = srkit.solve("karate", gamma=0.8)
    figure = sr.plot()
    assert (
        np.abs(
            read_color_indices(figure, 34, 34)[0] / 253 - (sr.matrix / sr.matrix.max()) ** 0.5
        ).max()
        < 1 / 253
    )
    assert "square-root scale" in list_texts(figure)


def test_values_are_drawn_on_the_maze():
    figure = srkit.solve("..#\n#..", gamma=0.9).plot(reward={"r2c3": 1})
    (first_color, second_color, wall_color), (_, third_color, goal_color) = read_color_indices(
        figure, 2, 3
    )[0]
    assert first_color < second_color < third_color < goal_color < wall_color


def test_graph_layout_has_no_overlapping_nodes():
    circles = find_elements(srkit.solve("karate").plot(rows=[1]), "circle")
    points = np.array(
        [complex(float(circle.get("cx")), float(circle.get("cy"))) for circle in circles]
    )
    distances = np.abs(points - points[:, None])[np.triu_indices(34, 1)]
    assert len(points) == 34
    assert distances.min() > 2 * float(circles[0].get("r"))


@pytest.mark.parametrize(
    ("name", "magic"), [("png", b"\x89PNG"), ("svg", b"<svg"), ("pdf", b"%PDF")]
)
def test_matrix_of_2500_states_gives_a_small_file(name, magic):
    srkit.solve("grid:50x50").plot(f"sr.{name}")
    content = Path(f"sr.{name}").read_bytes()
    assert content.startswith(magic)
    assert len(content) < 300_000


def test_labels_are_escaped():
    sr = srkit.learn(["<b>", "a&b", "\x07"])
    assert {"<b>", "a&b"} <= set(list_texts(sr.plot()))
    assert "<b>" not in sr._repr_html_()


WALL, BLANK = 255, 254


def test_missing_value_is_distinct_from_a_wall():
    plan = srkit.analyze("default", "..#..\n#####", terminal=["r1c1"], reward={"r1c1": 1})
    (_, reachable_color, wall_color, unreachable_color, _), _ = read_color_indices(
        plan.plot(), 2, 5
    )[0]
    assert (reachable_color < BLANK, wall_color, unreachable_color) == (True, WALL, BLANK)
    assert "beige: no value" in list_texts(plan.plot())


def test_unvisited_area_is_distinct_from_a_wall():
    path = {"x": np.linspace(0.1, 0.9, 200), "y": np.full(200, 0.9)}
    fields = srkit.features(path, position=["x", "y"], arena="..\n.#", basis="place:4")
    image = read_color_indices(fields.plot(), 40, 40)[0]
    assert (image[4, 20] < BLANK, image[30, 10], image[30, 30]) == (True, BLANK, WALL)


def test_fields_in_three_dimensions_are_averaged_over_the_third():
    path = dict(zip("xyz", np.random.default_rng(1).random((3, 20_000)), strict=True))
    fields = srkit.features(path, position=list("xyz"), basis="place:8", columns=[1], gamma=0)
    means = fields.to_frame().groupby(["y", "x"]).successor_value.mean().unstack().to_numpy()[::-1]
    color_indices = read_color_indices(fields.plot(), *means.shape)[0]
    assert "mean over z" in list_texts(fields.plot())
    assert np.array_equal(
        np.sort(color_indices, None), color_indices.ravel()[np.argsort(means, None)]
    )
    assert np.ptp(color_indices) > 100


def test_trajectory_figure_includes_the_walls():
    figure = srkit.roam("four-rooms", duration=1, seed=1).plot()
    (walls,) = [path for path in find_elements(figure, "path") if path.get("fill") == "#b8b8b8"]
    assert walls.get("d").count("M") > 4
    assert {"0", "1.0"} <= set(list_texts(figure))


def test_overlapping_curves_are_dashed():
    def count_dashed_paths(**options):
        figure = srkit.run(
            "t-maze", episodes=20, runs=2, step_reward=-0.1, seed=1, **options
        ).plot()
        return sum(bool(path.get("stroke-dasharray")) for path in find_elements(figure, "path"))

    assert count_dashed_paths(agent=["q-learning", "sarsa"], epsilon=1) > 0
    assert count_dashed_paths(agent=["q-learning", "sr-mb"]) == 0
