"""Calls that come just as the server falls asleep."""

import re


def check_all_were_answered(result):
    assert result.returncode == 0
    calls, wakeups = re.search(rb"calls=(\d+) wakeups=(\d+)", result.stderr).groups()
    assert int(calls) == 10_000
    assert int(wakeups) > 100  # Or the server never slept, and nothing was tested.


def test_on_a_device_that_rings(rpcd):
    result = rpcd.source(
        """
        for (int call = 0; call < 10000; call++) {
          __nanosleep(150000 + call % 200 * 1000);
          if (rpcd::feof(rpcd::in())) return 1;
        }
        """,
        env={"RPCD_LOG": "info"},
    )
    check_all_were_answered(result)


def test_on_a_device_that_cannot(rpcd, plain_image):
    check_all_were_answered(rpcd("run", plain_image("plain"), "doze", env={"RPCD_LOG": "info"}))
