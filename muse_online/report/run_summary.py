"""The one-line summary that a scan and the daemon print."""


def format_run_summary(livetime_s: float, trigger_count: int, significant_count: int) -> str:
    return f"{livetime_s:.1f} s searched, {trigger_count} trigger(s), {significant_count} significant"
