"""The model folder: versions, damage, and places that are not ours."""

import json
import stat

import pytest

import buyagain
from buyagain.errors import StorageError
from buyagain.storage import folder


def live(path):
    return path / "versions" / folder.current_version(path)


def test_only_the_owner_can_read_it_and_it_holds_no_pickle(model_folder):
    buyagain.load(model_folder).save(model_folder)

    for entry in [model_folder, *model_folder.rglob("*")]:
        assert stat.S_IMODE(entry.stat().st_mode) & 0o077 == 0, entry
    assert {file.suffix for file in live(model_folder).iterdir()} <= {
        ".json",
        ".npy",
        ".arrow",
        ".txt",
    }


def test_old_versions_are_pruned_and_an_open_model_outlives_its_files(model_folder):
    opened, expected = buyagain.load(model_folder), buyagain.load(model_folder).recommend()
    for _ in range(3):
        buyagain.load(model_folder).save(model_folder)

    assert sorted(entry.name for entry in (model_folder / "versions").iterdir()) == ["3", "4"]
    assert opened.recommend() == expected


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_a_save_that_is_cut_short_leaves_the_old_version(model_folder, failure):
    with (
        pytest.raises((KeyboardInterrupt, StorageError)),
        folder.new_version(model_folder) as draft,
    ):
        (draft / "half").write_text("written")
        raise failure

    assert [entry.name for entry in (model_folder / "versions").iterdir()] == ["1"]
    assert len(buyagain.load(model_folder).recommend())


@pytest.mark.parametrize("name", ["notes.txt", "versions/1/thesis.tex", "CURRENT"])
def test_a_folder_that_is_not_a_model_is_left_alone(model_folder, tmp_path, name):
    theirs = tmp_path / "theirs" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    before = list((tmp_path / "theirs").rglob("*"))

    with pytest.raises(StorageError, match="not a model folder"):
        buyagain.load(model_folder).save(tmp_path / "theirs")
    assert list((tmp_path / "theirs").rglob("*")) == before


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [flip_a_byte, lambda p: p.write_bytes(b""), lambda p: p.unlink()])
@pytest.mark.parametrize("name", ["../../CURRENT", "manifest.json", "sums.npy", "ledger.0.arrow"])
def test_damage_is_named(model_folder, name, harm):
    harm(live(model_folder) / name)

    with pytest.raises(StorageError, match="is damaged"):
        buyagain.load(model_folder).recommend()


def test_a_newer_format_is_refused(model_folder):
    manifest = live(model_folder) / "manifest.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format": 99}))

    with pytest.raises(StorageError, match="Upgrade buyagain"):
        buyagain.load(model_folder)
