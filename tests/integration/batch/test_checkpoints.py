"""A segmented scan that is interrupted and run again."""

import psutil

from support.processes import get_error_message, run_muse
from support.scans import SEGMENTED_SCAN_OPTIONS, assert_scans_equal, start_segmented_scan


def test_output_directory_is_locked_during_a_scan(reference_frames, tmp_path):
    with start_segmented_scan(reference_frames, tmp_path) as process:
        psutil.Process(process.pid).suspend()
        assert "another command is writing it" in get_error_message("scan", reference_frames, "--output", tmp_path)


def test_killed_scan_resumes(reference_frames, reference_scan, tmp_path):
    with start_segmented_scan(reference_frames, tmp_path) as process:
        process.kill()
    assert "Resuming" in run_muse("scan", reference_frames, "--output", tmp_path, *SEGMENTED_SCAN_OPTIONS).stderr
    assert_scans_equal(tmp_path, reference_scan)


def test_checkpoints_with_other_settings_are_discarded(reference_frames, reference_scan, tmp_path):
    with start_segmented_scan(reference_frames, tmp_path, "--slides", 2) as process:
        process.kill()
    assert "Resuming" not in run_muse("scan", reference_frames, "--output", tmp_path, *SEGMENTED_SCAN_OPTIONS).stderr
    assert_scans_equal(tmp_path, reference_scan)
