from pytest import approx

from goosesight.config import Config
from goosesight.runtime import hardware
from goosesight.runtime.bench import acceptance, watching_jetson

RAILS, THERMAL = "sys/bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon1", "sys/class/thermal"
ORIN_NANO = {
    "proc/device-tree/model": "NVIDIA Jetson Orin Nano\0",
    "proc/device-tree/compatible": "nvidia,p3767-0005\0nvidia,tegra234\0",
    "proc/meminfo": "MemTotal: 8000000 kB\nMemFree: 1 kB\nMemAvailable: 6000000 kB\n",
    "sys/kernel/debug/nvmap/iovmm/clients": "user python3 812 250000K\ntotal   250000K\n",
    "var/lib/nvpmodel/status": "pmode:0001\n",
    "etc/nvpmodel.conf": "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=1 NAME=25W >\n",
    **{f"{RAILS}/in1_label": "VDD_IN", f"{RAILS}/in1_input": "5000", f"{RAILS}/curr1_input": "1800"},
    **{f"{RAILS}/in2_label": "VDD_SOC", f"{RAILS}/in2_input": "5000", f"{RAILS}/curr2_input": "300"},
    **{f"{THERMAL}/thermal_zone0/temp": "61500", f"{THERMAL}/thermal_zone1/temp": "-256000"},
    f"{THERMAL}/thermal_zone2/temp": "",
    **{f"{THERMAL}/cooling_device0/type": "pwm-fan", f"{THERMAL}/cooling_device0/cur_state": "2"},
    **{f"{THERMAL}/cooling_device1/type": "cpufreq-cpu0", f"{THERMAL}/cooling_device1/cur_state": "0"},
}


def board(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def figures(root):
    with watching_jetson(root) as found:
        return found


def test_a_jetsons_figures_are_read(tmp_path):
    assert hardware.describe(board(tmp_path, ORIN_NANO)).startswith("NVIDIA Jetson Orin Nano, ")
    assert figures(tmp_path) == {
        "power_mode": "25W",
        "system_memory_mb_peak": approx(2048),
        "gpu_memory_mb_peak": approx(256),
        "watts_mean": 9,
        "watts_peak": 9,
        "temperature_c_peak": 61.5,
        "throttled_share": 0,
    }


def test_a_lowered_clock_counts_as_throttling(tmp_path):
    assert (
        figures(board(tmp_path, ORIN_NANO | {f"{THERMAL}/cooling_device1/cur_state": "3"}))["throttled_share"]
        == 1
    )


def test_what_a_board_does_not_expose_is_unknown(tmp_path):
    assert figures(tmp_path) == {}
    assert set(figures(board(tmp_path, {"proc/device-tree/compatible": "nvidia,tegra234"})).values()) == {
        None
    }


def test_a_jetson_that_fell_back_to_the_cpu_fails_its_acceptance():
    slow = {
        "stages_ms": {"total": {"p95": 40}},
        "bad_rows": 0,
        "backend": "onnxruntime 1.23 (CPU, 4 threads)",
    }
    assert acceptance(slow | {"jetson": None}, Config()) == {}
    assert acceptance(slow | {"jetson": {"throttled_share": 0}}, Config()) == {
        "95% of frames take under the camera's 33.3 ms": False,
        "the network's output held no NaN": True,
        "the bundled detector runs on TensorRT": False,
        "no clock was throttled for heat": True,
    }
