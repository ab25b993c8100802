"""The benchmark's bookkeeping, and the benchmark itself on a tiny clip. No test judges a speed."""

import json
import sys
from xml.etree import ElementTree

import cv2
import pytest

import cameras
import installed
import main
import plots
import reader
import recordings
import report
import resizing
import scaler
import support
import training
import yards
from programs import Runs, checked, run_batch
from results import Failure, Results
from sections import share_of
from support import yard
from workload import Workload

BENCHMARKS = support.ROOT / "tests/benchmarks"

ECHO = """
import json, sys
for case in sys.argv[1:]:
    if case == "bad":
        sys.exit('cannot do "bad"')
    print(json.dumps({"case": case}))
"""


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    support.need_elements("x264enc", "mp4mux", "qtdemux", "h264parse")
    path = tmp_path_factory.mktemp("clip") / "a clip.mp4"
    support.launch(
        "videotestsrc num-buffers=12 pattern=ball ! video/x-raw,format=I420,width=64,height=48 ! "
        f"x264enc ! mp4mux ! filesink location='{path}'"
    )
    return path


def benchmark(*arguments, **options):
    return support.run(sys.executable, BENCHMARKS / "main.py", *arguments, **options)


def test_a_crash_costs_only_its_own_case():
    outcomes = run_batch([sys.executable, "-c", ECHO], ["a", "bad", "b", "bad", "c"])
    assert [checked(outcome)["case"] for outcome in outcomes[::2]] == ["a", "b", "c"]
    for outcome in outcomes[1::2]:
        with pytest.raises(Failure, match="cannot do"):
            checked(outcome)


def test_a_hang_costs_only_its_own_case(monkeypatch):
    monkeypatch.setattr("programs.SILENT_SECONDS", 2)
    hanging = ECHO.replace("sys.exit(", "__import__('time').sleep(60) or (")
    first, hung, last = run_batch([sys.executable, "-uc", hanging], ["a", "bad", "b"])
    assert (first, last) == ({"case": "a"}, {"case": "b"})
    assert "silent" in str(hung)


def test_tables_tell_met_missed_and_failed_apart():
    results = Results()
    results.add("T", "quick", "us", lambda: [3, 1, 2], at_most=2)
    results.add("T", "slow", "us", lambda: [5], at_least=6)
    results.add("T", "broken", "us", lambda: [1 / 0], at_most=2)
    text = report.markdown(results)
    assert "| quick | 2 (1 to 3); at most 2: met |" in text
    assert "| slow | 5; at least 6: missed |" in text
    assert "| broken | FAILED; at most 2: not measured |" in text
    assert [figure.row for figure in results.failures] == ["broken"]


def test_a_slow_run_of_the_decoder_does_not_flatter_the_chain():
    def runs(*rates):
        return Runs([{"frames": rate, "seconds": 1} for rate in rates])

    assert share_of(runs(80, 90), [runs(85), runs(99, 100, 140), runs(20)]) == [0.8, 0.9]


def test_only_a_peer_with_the_same_filter_can_win(tmp_path):
    results = Results()
    for row, column, ours, table, theirs in [
        ("800x600", "nearest", 3.9, scaler.npp_table(8), 3),
        ("800x600", "bilinear", 4.1, scaler.npp_table(8), 3),
        ("1280x720", "bilinear", 10.5, scaler.TORCH, 10),
        ("1280x720", "area", 50, scaler.TORCH, 10),
    ]:
        results.add(scaler.our_table(8), row, column, [ours].copy)
        results.add(table, row, column, [theirs].copy)
    scaler.compare_with_peers(results)
    assert {f.row for f in results.figures if f.table == "Where a peer is faster"} == {
        "800x600 bilinear, 8 bits, NPP",
        "1280x720 bilinear, 8 bits, PyTorch",
    }
    plots.write(results, tmp_path)
    assert len(ElementTree.parse(tmp_path / "scaler.svg").findall("{*}polyline")) == 3


def test_without_a_gpu_the_cpu_rows_run_and_the_rest_is_named(clip, tmp_path):
    if not cv2.VideoCapture(str(clip)).isOpened():
        pytest.skip("needs an OpenCV that reads H.264")
    # scan-cpu has a test of its own, on smaller pictures.
    options = [
        "--size=96x72",
        "--repeats=2",
        f"--only={','.join(main.SECTIONS).replace(',scan-cpu', '')}",
    ]
    printed = benchmark(clip, *options, "--out", tmp_path, env=support.NO_GPU)
    results = Results.load(tmp_path / "results.json")
    assert len(results.find("CPU back end", "the chain", "ms a frame").samples) == 2
    assert "scaler: needs a GPU" in results.left_out

    benchmark("--from-json", tmp_path / "results.json", "--out", tmp_path / "again")
    assert (tmp_path / "again/results.md").read_text() == printed.stdout


def test_a_file_that_is_no_clip_fails(tmp_path):
    (tmp_path / "text.mp4").write_text("no video here")
    result = benchmark(tmp_path / "text.mp4", "--only=cpu", "--out", tmp_path, check=False)
    assert result.returncode == 1
    assert "| the chain | FAILED |" in result.stdout


def test_an_unknown_section_is_refused():
    result = benchmark(__file__, "--only=nonesuch", check=False)
    assert result.returncode == 2
    assert "no section nonesuch" in result.stderr


@pytest.mark.parametrize("frames", [1, 5, 12])
def test_an_enlarged_clip_has_exactly_the_frames_asked_for(clip, tmp_path, frames):
    support.need_elements("avdec_h264")
    path = Workload(clip, tmp_path, (96, 72), 12, "avdec_h264").enlarged((96, 64), frames)
    decoded = support.output_of(f"filesrc location={path} ! qtdemux ! h264parse ! avdec_h264")
    assert len(support.unpack(decoded, "I420", 96, 64)) == frames


def test_offered_memory_on_the_standin(tmp_path):
    (tmp_path / "frames").write_bytes(bytes(32 * 16 * 5))
    chain = (
        "appsrc name=frames caps=video/x-raw,format=GRAY8,width=32,height=16,framerate=10/1 ! "
        "identity name=from ! cudamog2 backend=cuda ! video/x-raw ! fakesink name=sink"
    )
    options = ["--repeats=1", "--loops=2", "--offered-memory", f"--raw={tmp_path}/frames"]
    program = support.BUILD / "tests/bench-pipeline"
    output = support.run(program, *options, chain, chain, env=support.standin_env()).stdout
    first, second = map(json.loads, output.splitlines())
    assert first["frames"] == second["frames"] == 9
    assert first["gpu_bytes"] is None
    assert second["gpu_bytes"] > 0


def test_the_reader_section_on_the_standin(clip, tmp_path, monkeypatch):
    support.need_elements("avdec_h264")
    for name, value in {**support.standin_env(), **support.NO_GPU}.items():
        monkeypatch.setenv(name, value)
    small = {"FULL_HD": (96, 64), "SHORT_CLIP_SIZES": [(128, 96)], "KEY_INTERVALS": (2, 10)}
    for name, value in {**small, "MINUTE": 30, "TEN_SECONDS": 10, "PIECE": 5}.items():
        monkeypatch.setattr(reader, name, value)
    results = Results()
    reader.measure(Workload(clip, tmp_path, (96, 72), 12, "avdec_h264"), results, 1)
    assert results.failures == []
    assert sum(figure.has_target and bool(figure.samples) for figure in results.figures) == 9


def test_the_training_section_on_the_standin(clip, tmp_path, monkeypatch):
    support.need_elements("avdec_h264")
    for name, value in {**support.standin_env(), **support.NO_GPU}.items():
        monkeypatch.setenv(name, value)
    small = {"LONG_SIZE": (96, 64), "SHORT_SIZE": (96, 64), "LONG_FRAMES": 32, "SHORT_FRAMES": 70}
    for name, value in {**small, "THREADS": 2, "ROUNDS": 1, "PEERS": {}}.items():
        monkeypatch.setattr(training, name, value)
    results = Results()
    training.measure(Workload(clip, tmp_path, (96, 72), 12, "avdec_h264"), results, 1)
    assert results.failures == []
    on_gpu = [figure.column for figure in results.figures if "PyTorch" in figure.table]
    assert on_gpu == ["VideoReader", "read_batch"] * 2 + ["VideoReader"] * 2


def test_the_wheel_section_on_the_standin(clip, tmp_path, monkeypatch):
    if not support.WHEEL:
        pytest.skip("needs the wheel, which `.ci/run wheel` installs")
    for name, value in {**support.standin_env(), "XDG_CACHE_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    results = Results()
    installed.measure(Workload(clip, tmp_path, (96, 72), 12, "avdec_h264"), results, 2)
    assert results.failures == []
    assert [len(figure.samples) for figure in results.figures] == [2] * 10
    # Only the wheel's processes keep a registry there.
    assert list(tmp_path.glob("gst-cuda-motion/*.bin"))


def test_the_resize_section_on_the_cpu(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(resizing, "SIZES", [(40, 30)])
    results = Results()
    resizing.measure(results, 1, "cpu", (16, 16))
    assert results.failures == []
    assert all(figure.samples[0] > 0 for figure in results.figures)
    assert [figure.at_least for figure in results.figures if figure.has_target] == [1, 2, 2, 10]
    assert sum(figure.table == resizing.CALLS for figure in results.figures) == 5


def test_the_watch_section_on_the_cpu(clip, tmp_path, monkeypatch):
    support.need_elements("rtspsrc", "avdec_h264")
    scene = cameras.Scene("Watching", 8, yards.Visit(8, 1, 3), False)
    results = Results()
    cameras.measure(Workload(clip, tmp_path, (64, 48), 5, None), results, 5, scene, 2, (320, 240))
    figures = {figure.row: figure.samples for figure in results.figures}
    assert not results.failures and figures["events"] == [2]
    assert figures["visits without an event"] == figures["events without a clip"] == [0]
    assert -0.1 < figures["at worst"][0] < 4


def test_the_idle_section_on_the_cpu(clip, tmp_path, monkeypatch):
    support.need_elements("rtspsrc", "avdec_h264")
    monkeypatch.setattr(cameras, "STARTING", 3)
    scene = cameras.Scene("Watching", 20, yards.Visit(20, 11, 13.5), True)
    results = Results()
    cameras.measure(Workload(clip, tmp_path, (64, 48), 5, None), results, 18, scene, 2, (320, 240))
    figures = {figure.row: figure.samples for figure in results.figures}
    assert not results.failures and figures["events"] == [1]
    assert figures["visits without an event"] == figures["events without a clip"] == [0]
    assert 0.5 < figures["at worst"][0] < 6 and figures["share of frames decoded"][0] < 0.6


def test_a_yard_is_the_same_film_in_every_run(clip, tmp_path):
    films = set()
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        work = Workload(clip, folder, (64, 48), 5, None)
        films.add(yards.film(work, (128, 96), 20, yards.RARE_VISIT, (0,), "h264").read_bytes())
    assert len(films) == 1


def test_the_scan_sections_on_the_cpu(tmp_path, monkeypatch):
    support.need_elements("avdec_h264")
    clip = yard.make(f"{yard.X264} {tmp_path}/clip.mp4", 1, (), (64, 48))
    monkeypatch.setattr(recordings, "FILE_SECONDS", 40)
    monkeypatch.setattr(recordings, "STARTS", ((10,), (0, 20)))
    monkeypatch.setattr(recordings, "CPU_SECONDS", 120)
    results, work = Results(), Workload(clip, tmp_path, (64, 48), 5, None)
    recordings.measure(work, results, 1, 1, (128, 96))
    recordings.measure_on_the_cpu(work, results, 1, (128, 96))
    figures = {(figure.row, figure.column): figure.samples for figure in results.figures}
    assert not results.failures
    for row in ("scan", "scan --quick"):
        assert figures[row, "visits missed"] == figures[row, "further events"] == [0]
        assert figures[row, "events"] == [1]
    assert figures["scan", "share decoded"] == [1]
    # The visits and their margins take two thirds of these short files, and false alarms some more.
    assert 0.7 < figures["scan --quick", "share decoded"][0] < 0.85
