from support.processes import get_error_message


def test_cuda_without_gpu_fails_without_output(frames, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    expected = "device is cuda, but"
    assert expected in get_error_message("scan", frames, "--device", "cuda", "--output", tmp_path / "scan")
    assert expected in get_error_message("run", "--watch", tmp_path, "--device", "cuda", cwd=tmp_path)
    assert not list(tmp_path.iterdir())
