import json
import zipfile

import pytest
import safetensors.torch

import faultgraph as fg


@pytest.fixture
def saved(diagnoser, tmp_path):
    diagnoser.save(tmp_path / "loop.fgm")
    return tmp_path / "loop.fgm"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        content, weights = json.loads(archive.read("model.json")), archive.read("weights.safetensors")
    change(content)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", json.dumps(content))
        archive.writestr("weights.safetensors", weights)


def test_it_holds_only_json_and_safetensors(saved):
    with zipfile.ZipFile(saved) as archive:
        assert archive.namelist() == ["model.json", "weights.safetensors"]
        assert json.loads(archive.read("model.json"))["format_version"] == 1
        assert "forest.threshold" in safetensors.torch.load(archive.read("weights.safetensors"))


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.9999])
def test_a_file_cut_short_is_refused(saved, kept):
    saved.write_bytes(saved.read_bytes()[: int(kept * saved.stat().st_size)])
    with pytest.raises(fg.InputError, match=r"loop\.fgm is cut short"):
        fg.Diagnoser.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.update(format_version=2, card=None), "newer version"),
        (lambda content: content["card"]["forest"].update(nodes=10**12), "damaged"),
        (lambda content: content["card"]["network"].update(layers=10**9), "damaged"),
        (lambda content: content["card"]["sensors"].pop(), "damaged"),
        (lambda content: content.update(padding=" " * 2**26), "past the limit"),
    ],
)
def test_a_changed_file_is_refused(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(fg.InputError, match=message):
        fg.Diagnoser.load(saved)


def test_an_interrupted_save_leaves_the_earlier_file_whole(diagnoser, saved, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr(zipfile.ZipFile, "writestr", interrupt)
    with pytest.raises(KeyboardInterrupt):
        diagnoser.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
