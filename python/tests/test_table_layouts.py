"""Data rows are distinguished from headers and trailers."""

import gzip
import os
import resource
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from reference_sr import assert_close, learn_td_sr

import srkit

ROOMS = ["lobby", "pantry", "lobby", "garage", "pantry", "garage"]
ROOM_SR = learn_td_sr([[1, 2, 1, 0, 2, 0]], 3)
ROWS = "".join(f"{room},{0.25 * (index + 1)},p1\n" for index, room in enumerate(ROOMS))
HEADER = "room,seconds,who\n"


def write_file(text, name="table.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


@pytest.mark.parametrize(
    "text",
    [
        HEADER + 'Which room?,How long?,Name\n"{""ImportId"":""a""}",,\n' + ROWS,
        HEADER + ROWS + "\nextraInfo\ndate,2026-05-01\nframeRate,60\n",
        HEADER + ROWS + ",,\nextraInfo,,\nframeRate,60,\n",
        HEADER + ROWS + "\nsoftware,v2\nscreen,left\n",
        HEADER + ROWS + "Total,5.25,\n",
        HEADER + ROWS + "# end of export\n",
        HEADER + ROWS + "END OF FILE\n",
        "```csv\n" + HEADER + ROWS + "```\n",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_descriptions_and_trailers_are_skipped_with_a_warning(text, newline):
    with pytest.warns(srkit.InputWarning, match="skipped"):
        result = srkit.learn(write_file(text.replace("\n", newline)), state="room")
    assert_close(result.matrix, ROOM_SR)


def test_trailer_is_found_after_many_rows_and_in_a_workbook():
    path = write_file(HEADER + ROWS * 60_000 + "\nextraInfo\nframeRate,60\n")
    assert "359,999 transitions" in srkit.learn(path, state="room").summary
    workbook = openpyxl.Workbook()
    for line in (HEADER + ROWS + "\nextraInfo\nframeRate,60").split("\n"):
        workbook.active.append(line.split(",") if line else [])
    workbook.save("table.xlsx")
    assert_close(srkit.learn("table.xlsx", state="room").matrix, ROOM_SR)


def test_last_block_of_data_is_not_a_trailer():
    text = "word,rt\ncat,1\ndog,2\n\nemu,3\nfox,\n"
    assert srkit.learn(write_file(text), state="word").states == ["cat", "dog", "emu", "fox"]
    assert (
        "sea lion" in srkit.learn(write_file(text.replace("emu", "sea lion")), state="word").states
    )


def test_second_session_after_a_trailer_is_not_skipped():
    with pytest.raises(ValueError, match="row 9"):
        srkit.learn(write_file(f"{HEADER}{ROWS}\nextraInfo\nrate,60\n{HEADER}{ROWS}"), state="who")


def test_first_row_without_a_state_is_not_a_second_header():
    text = "kind,state,key,rt\nwelcome,,space,\nimage,a,0,400\nimage,b,1,410\nimage,c,0,420\n"
    assert_close(srkit.learn(write_file(text), state="state").matrix, learn_td_sr([[0, 1, 2]], 3))


def test_quoted_cell_may_span_lines_that_have_the_width_of_rows():
    text = 'state,rt,html\na,300,"Welcome.\nPress f, j, or space"\nb,400,x\n'
    assert srkit.learn(write_file(text), state="state").states == ["a", "b"]


def test_commented_header_of_savetxt_names_the_columns():
    np.savetxt("steps.csv", [[4, 5], [5, 6], [6, 4]], delimiter=",", header="from,to", fmt="%d")
    assert_close(srkit.learn("steps.csv").matrix, learn_td_sr([[0, 1, 2, 0]], 3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "(name),(s),(id)\n" + ROWS, "seems to be a second header"),
        (HEADER + ROWS + HEADER + ROWS, "row 8: the row repeats the header"),
        (HEADER + ROWS + "\ufeff" + HEADER + ROWS, "row 8: the row repeats the header"),
        ("room\na\nb\nroom\nb\n", "row 4: the row repeats the header"),
        ("room,n\na,1\nb,2\nTotal,3\n", "could be data or a summary"),
        ('room,n\n"a,1\nb,2\nc",3\n', "row 2: the row opens a quote"),
    ],
)
def test_ambiguous_row_is_rejected(text, message):
    with pytest.raises(ValueError, match=message):
        srkit.learn(write_file(text), state="room")


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("s0\ns1\ns2\ns1\n", ["s0", "s1", "s2"]),
        ("7\n8\n9\n8\n", [7, 8, 9]),
        ("hall\nattic\nhall\n", ["attic", "hall"]),
        ("current_room\nattic\nhall\nattic\n", ["attic", "hall"]),
        ("Zustand\n1\n2\n", [1, 2]),
        ("0\nattic\nhall\nattic\n", ["attic", "hall"]),
    ],
)
def test_single_column_may_have_a_header(text, states):
    assert srkit.learn(write_file(text)).states == states


@pytest.mark.parametrize(
    ("header", "states"),
    [("V1", ["S1", "S2"]), ("x", ["a", "b"]), ("animal", ["cat", "dog"] * 10)],
)
def test_probable_header_of_a_single_column_gets_a_warning(header, states):
    with pytest.warns(srkit.InputWarning, match=f'"{header}", was read as the header'):
        assert srkit.learn(write_file("\n".join([header, *states]))).states == states[:2]


@pytest.mark.parametrize(
    "text", ["porch\nattic\nhall\nattic\n", "start\n1\n2\n1\n", "seq1\nimg1\nimg2\n"]
)
def test_first_row_that_may_be_a_state_is_rejected(text):
    with pytest.raises(ValueError, match="could be the header or a state"):
        srkit.learn(write_file(text))


def test_tables_of_numbers_without_a_header_keep_their_first_row():
    np.savetxt("features.txt", np.random.default_rng(0).random((7, 3)))
    assert "Read 6 steps" in srkit.features("features.txt").summary
    values = srkit.solve("path:3", gamma=0).values(write_file("3,5\n1,-2\n"))
    assert values.tolist() == [-2, 0, 5]


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_header_of_several_rows_gives_joined_names(extension):
    positions = np.random.default_rng(1).random((30, 4)).round(3)
    columns = pd.MultiIndex.from_product([["nose", "tail"], ["x", "y"]])
    if extension == "csv":
        columns = pd.MultiIndex.from_product(
            [["resnet"], ["nose", "tail"], ["x", "y"]], names=["scorer", "bodyparts", "coords"]
        )
        pd.DataFrame(positions, columns=columns).to_csv("tracks.csv")
    else:
        pd.DataFrame(positions, columns=columns).to_excel("tracks.xlsx")
    options = {"basis": "place:4", "alpha": 0.1}
    actual = srkit.features(f"tracks.{extension}", position=["tail_x", "tail_y"], **options)
    frame = pd.DataFrame(positions[:, 2:], columns=["x", "y"])
    assert_close(actual.matrix, srkit.features(frame, position=["x", "y"], **options).matrix)


@pytest.mark.parametrize("padding_rows", [0, 200_000])
def test_unbalanced_quotes_in_a_tsv_are_text(padding_rows):
    words = ["the"] * padding_rows + ['"Wait', "for", 'me,"', "he", '"said', "twice"]
    path = write_file("word\trt\n" + "".join(f"{word}\t1\n" for word in words), "words.tsv")
    result = srkit.learn(path, state="word")
    assert set(result.states) == set(words)
    assert f"{len(words) - 1:,} transitions" in result.summary


def test_row_with_too_few_cells_is_rejected_by_fit():
    with pytest.raises(ValueError, match="row 3: the row has 2 cells, but the header has 3"):
        srkit.fit(write_file("x,y,z\n1,2,3\n2,5\n3,7,1\n4,8,1\n"), "y ~ x")


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        ("onset\tduration\ty\n1.250\t1\t2.500\n300\t1\t200\n", 101.25),
        ("t\ty\n1.250\t1\n300\t3\n", 2),
        ("x;y\n0,5;1,250\n1,5;2,750\n", 2),
        ("x,y\n1,\u22121.5\n2,3.5\n", 1),
    ],
)
def test_numbers_are_read_where_the_file_is_unambiguous(text, mean):
    assert_close(srkit.fit(write_file(text), "y ~ 1").subjects.intercept, [mean])


@pytest.mark.parametrize("text", ["x;y\na;870\nb;1,340\n", 'x,y\na,870\nb,"1,340"\n'])
def test_comma_that_may_separate_thousands_is_rejected(text):
    with pytest.raises(ValueError, match=r'row 3, column "y": the comma .* thousands'):
        srkit.fit(write_file(text), "y ~ 1")


def test_encoding_is_explicit_or_its_detection_is_reported(command):
    words = ["мир", "сад", "мир", "юг"]
    path = write_file("\n".join(["word", *words]), encoding="koi8-r")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert srkit.learn(path, encoding="koi8-r").states == sorted(set(words))
    with pytest.warns(srkit.InputWarning, match="not UTF-8, and was read as .*`encoding`"):
        assert "(read as " in srkit.learn(path).summary
    path = write_file("\n".join(["word", *words]), encoding="utf-16-le")
    assert set(command.read_table("learn --encoding utf-16le", path).to) == set(words)
    assert command.run("learn --encoding klingon", path).returncode == 2


def test_sheet_is_chosen_by_name():
    with pd.ExcelWriter("days.xlsx") as writer:
        for sheet, states in {"Monday": "aba", "Tuesday": "xyz"}.items():
            pd.DataFrame({"state": list(states)}).to_excel(writer, sheet_name=sheet, index=False)
    assert srkit.learn("days.xlsx", sheet="Tuesday").states == ["x", "y", "z"]
    with pytest.raises(ValueError, match="name one with `sheet`"):
        srkit.learn("days.xlsx")
    with pytest.raises(ValueError, match='did you mean "Monday"'):
        srkit.learn("days.xlsx", sheet="Mondy")


@pytest.mark.parametrize(
    ("block", "message"),
    [(b"x" * 4_000_000, "limit of 16 MB"), (b"a_long_label_of_a_state\n" * 200_000, "256 MB")],
    ids=["line", "rows"],
)
def test_gzip_file_past_the_limits_is_rejected(command, block, message):
    Path("large.csv.gz").write_bytes(gzip.compress(b"state\n") + gzip.compress(block) * 100)
    process = command.run("learn large.csv.gz")
    assert (process.returncode, message in process.stderr) == (1, True), process.stderr


def test_table_that_exceeds_the_address_space_is_rejected(command):
    names = ",".join(f"c{index}" for index in range(50))
    block = gzip.compress((",".join("1" * 50) + "\n").encode() * 50_000)
    Path("wide.csv.gz").write_bytes(gzip.compress(f"{names}\n".encode()) + block * 50)
    process = command.run(
        "features wide.csv.gz --threads 2",
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
    )
    assert (process.returncode, " of memory, and " in process.stderr) == (1, True), process.stderr


def test_deeply_nested_label_is_rejected():
    label = "leaf"
    for _ in range(50_000):
        label = (label,)
    with pytest.raises(ValueError, match="limit of 16 levels"):
        srkit.learn({"state": ["a", label]})
