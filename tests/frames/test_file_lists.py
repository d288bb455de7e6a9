import pytest

from muse_online.errors import MuseError
from muse_online.frames.discovery import discover_frames
from support.strain import GPS_START, make_white_noise, read_strain, write_hdf5


@pytest.mark.parametrize(
    "line_template",
    [
        "H H1_X {start} 2 file://localhost{path}\n",
        "H\tH1_X\t{start}\t2\t{uri}\r\n\r\n",
        "H,H1_X,{start},2,{path}\n",
        "{path} {start} 2 0 0\n",
        '"{relative}";{start}.000;2.0;0;0\r\n',
        "{relative}\n",
    ],
)
def test_common_formats_are_parsed(tmp_path, line_template):
    (tmp_path / "my frames").mkdir()
    text = "\ufeffFrames of last night\n# a comment\n"
    for start in GPS_START + 2, GPS_START:
        path = write_hdf5(tmp_path / "my frames" / f"{start}.hdf5", make_white_noise(2), start)
        text += line_template.format(start=start, path=path, uri=path.as_uri(), relative=path.relative_to(tmp_path))
    (tmp_path / "list").write_text(text)
    assert read_strain(tmp_path / "list")[1] == [(0, 4, "good")]


def test_missing_file_is_damaged_gap(tmp_path):
    write_hdf5(tmp_path / "a.h5", make_white_noise(2))
    (tmp_path / "a.ffl").write_text(f"a.h5 {GPS_START} 2 0 0\nH-H1_X-{GPS_START + 2}-2.gwf {GPS_START + 2} 2 0 0\n")
    assert read_strain(tmp_path / "a.ffl")[1] == [(0, 2, "good"), (2, 4, "damaged")]


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("H H1_X 1 2", "line 2: neither"),
        ("H H1_X n/a 2 file:///a.gwf", "line 2: neither"),
        ("H X 1 2 https://example.org/a.gwf", "line 2: only local"),
    ],
)
def test_invalid_entry_is_reported_with_line_number(tmp_path, line, expected_message):
    (tmp_path / "a.lcf").write_text(f"H H1_X 1 2 /a.gwf\n{line}\n")
    with pytest.raises(MuseError, match=expected_message):
        discover_frames([tmp_path / "a.lcf"])


@pytest.mark.parametrize(
    "line_template", ["{name}\n", "{name} {start} 2 0 0\n", "{name} {start} 2\n", "{name} n/a 2 0 0\n"]
)
def test_nested_lists_are_read_relative_to_their_own_directories(tmp_path, line_template):
    lines = []
    for start in GPS_START, GPS_START + 2:
        (tmp_path / str(start)).mkdir()
        write_hdf5(tmp_path / f"{start}/a.h5", make_white_noise(2), start)
        (tmp_path / f"{start}/day.ffl").write_text(line_template.format(name="a.h5", start=start))
        lines.append(line_template.format(name=f"{start}/day.ffl", start=start))
    (tmp_path / "all.ffl").write_text("".join(lines * 2))  # a repeated list is not a cycle
    assert read_strain(tmp_path / "all.ffl")[1] == [(0, 4, "good")]


@pytest.mark.parametrize(
    ("entry", "expected_message"), [("./a.ffl", r"a\.ffl includes itself"), ("c.ffl", r"c\.ffl does not exist")]
)
def test_cyclic_or_absent_nested_list_is_rejected(tmp_path, entry, expected_message):
    (tmp_path / "a.ffl").write_text("b.ffl\n")
    (tmp_path / "b.ffl").write_text(f"a.gwf\n{entry}\n")
    with pytest.raises(MuseError, match=rf"b\.ffl, line 2: .*{expected_message}"):
        discover_frames([tmp_path / "a.ffl"])


def test_nesting_depth_is_limited(tmp_path):
    for depth in range(40):
        (tmp_path / f"{depth}.ffl").write_text(f"{depth + 1}.ffl\n")
    with pytest.raises(MuseError, match=r"31\.ffl, line 1: lists are nested more than 32 deep"):
        discover_frames([tmp_path / "0.ffl"])


def test_missing_file_count_is_limited(tmp_path):
    (tmp_path / "a.ffl").write_text("".join(f"{index}.gwf\n" for index in range(10_001)))
    with pytest.raises(MuseError, match=r"more than 10,000 listed files do not exist, such as .*/0\.gwf"):
        discover_frames([tmp_path / "a.ffl"])


def test_empty_list_is_rejected(tmp_path):
    (tmp_path / "a.lcf").write_text("# no frames match the query\n")
    with pytest.raises(MuseError, match=r"a\.lcf: the list has no entries"):
        discover_frames([tmp_path / "a.lcf"])
