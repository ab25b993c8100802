"""Ctrl-C, signal handlers and other threads, while the Python module waits."""

import os
import signal
import subprocess

import pytest

from reader_scripts import command, environment, script
from support import ffmpeg

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
SILENT = "appsrc caps=video/x-raw,format=RGB,width=8,height=8"
# Another thread takes it. To the main thread that is like one that comes just before a wait begins.
SIGINT_THAT_WAKES_NOTHING = "threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()"


@pytest.mark.parametrize("moment", ["waiting", "handing-out"])
@pytest.mark.parametrize("call", ["cudamotion.read_batch(sources, **options)", "list(loader)"])
def test_ctrl_c_ends_a_batch_and_later_ones_work(h264_clip, backend, call, moment):
    body = f"""
        import io, itertools, signal
        from cudamotion._workers import Workers
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        heard, reads, tasks = threading.Event(), itertools.count(), itertools.count()

        def interrupt(*_):
            heard.set()
            raise KeyboardInterrupt

        class Held(io.BytesIO):
            def read(self, count):
                if count and threading.current_thread() is not threading.main_thread():
                    if next(reads) == 0 and "{moment}" == "waiting":
                        {SIGINT_THAT_WAKES_NOTHING}
                    if not heard.wait(20):
                        print("unheard")
                        heard.set()
                return super().read(count)

        def submit(workers, task, submit=Workers.submit):
            submit(workers, task)
            if next(tasks) == 195 and "{moment}" == "handing-out":
                signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, interrupt)
        Workers.submit = submit
        sources = [Held(open(clip, "rb").read())] * 200
        options = dict(num_frames=2, size=(8, 8), device="{backend}")
        loader = cudamotion.ClipLoader(sources, batch_size=100, **options)
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted")
        # To read a source whole takes over 30 calls.
        print(cudamotion.read_batch([clip], **options).indices, next(reads) < 80 * 30)
    """
    assert script(h264_clip, body).splitlines() == ["interrupted", "((0, 39),) True"]


@pytest.mark.parametrize("call", ["cudamotion.read_batch(sources, **options)", "list(loader)"])
def test_ctrl_c_ends_the_opening_of_a_file_without_an_index(call):
    path = ffmpeg.make(f"{ffmpeg.X264} clip.ts", count=250)
    body = f"""
        import io, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reads = []

        class Slow(io.BytesIO):
            def read(self, count):
                if count and threading.current_thread() is not threading.main_thread():
                    reads.append(count)
                    if len(reads) == 1:
                        signal.raise_signal(signal.SIGINT)
                    time.sleep(0.1)
                return super().read(count)

        null_packet = bytes.fromhex("471fff10") + bytes(184)
        sources = [Slow(open(clip, "rb").read() + null_packet * 100_000)]
        options = dict(num_frames=2, size=(8, 8), device="cpu")
        loader = cudamotion.ClipLoader(sources, batch_size=1, **options)
        try:
            {call}
        except KeyboardInterrupt:
            count = len(reads)
            time.sleep(0.5)
            print(count < 30, len(reads) == count)
    """
    assert script(path, body) == "True True"


def test_ctrl_c_that_wakes_nothing_still_ends_the_wait_for_a_sequence(clip):
    body = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sequences = iter(VideoReader("{SILENT}", device="cpu"))
        try:
            {SIGINT_THAT_WAKES_NOTHING}
            next(sequences)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert script(clip, body) == "interrupted"


def test_ctrl_c_while_an_epoch_is_left_leaves_no_lock_held(h264_clip):
    body = """
        import faulthandler
        options = dict(num_frames=2, size=(8, 8), device="cpu")
        batches = iter(cudamotion.ClipLoader([clip] * 300, batch_size=50, **options))
        next(batches)

        def interrupt(frame, event, function):
            in_threading = frame.f_code.co_filename == threading.__file__
            if event == "c_return" and in_threading and function.__name__ == "__enter__":
                raise KeyboardInterrupt

        sys.setprofile(interrupt)
        try:
            batches.close()
        except KeyboardInterrupt:
            pass
        sys.setprofile(None)
        faulthandler.dump_traceback_later(30, exit=True)
        print(cudamotion.read_batch([clip], **options).indices)
    """
    assert script(h264_clip, body) == "((0, 39),)"


def test_ctrl_c_while_a_pass_starts_ends_its_thread(clip):
    body = f"""
        started = []

        def start(thread, start=threading.Thread.start):
            start(thread)
            started.append(thread)
            raise KeyboardInterrupt

        reader = VideoReader("{SILENT}", device="cpu")
        threading.Thread.start = start
        try:
            iter(reader)
        except KeyboardInterrupt:
            started[0].join(20)
            print(started[0].is_alive())
    """
    assert script(clip, body) == "False"


def test_other_threads_run_and_ctrl_c_works_while_it_waits(clip):
    body = f"""
        sequences = iter(VideoReader("{SILENT}", device="cpu"))
        threading.Timer(0.2, lambda: print("waiting", flush=True)).start()
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            next(sequences)
        except KeyboardInterrupt:
            print("interrupted")
    """
    env = {**os.environ, **environment()}
    with subprocess.Popen(command(clip, body), stdout=subprocess.PIPE, env=env, text=True) as child:
        try:
            assert child.stdout.readline() == "waiting\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "interrupted\n"
        finally:
            child.kill()
    assert child.returncode == 0


def test_closing_ends_a_wait_on_another_thread(clip):
    body = f"""
        reader = VideoReader("{SILENT}", device="cpu")
        sequences = iter(reader)
        threading.Timer(0.2, reader.close).start()
        try:
            next(sequences)
        except ValueError as error:
            print(error)
    """
    assert script(clip, body).endswith("is closed")


def test_a_signal_handler_may_close_the_reader_that_it_interrupts(clip):
    """The handler runs inside the wait. MALLOC_PERTURB_ spoils what is used after it is freed."""
    body = f"""
        import signal
        def close(*_):
            reader.close()
            time.sleep(0.2)
        reader = VideoReader("{SILENT}", device="cpu")
        sequences = iter(reader)
        signal.signal(signal.SIGALRM, close)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            next(sequences)
        except ValueError as error:
            print(error)
    """
    spoiled = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    assert script(clip, body, **spoiled).endswith("is closed")
