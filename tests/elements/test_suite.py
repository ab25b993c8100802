"""Runs each case of the C test programs."""

import re
import shutil

import pytest

from support import BUILD, built_with_cuda, compute_sanitizer, need_gpu, run, standin_env

ON_CUDA = {"CUDAMOTION_TEST_BACKEND": "cuda"}
ELEMENTS = BUILD / "tests/check-elements"


def cases(program, env=None):
    lines = run(BUILD / "tests" / program, "-l", env=env).stdout.splitlines()
    return [line.removeprefix("# ") for line in lines if line.removeprefix("# ").startswith("/")]


def cuda_cases(program, standin=False):
    if not built_with_cuda():
        return [pytest.param(None, marks=pytest.mark.skip("built without CUDA"))]
    return cases(program, {**ON_CUDA, **(standin_env() if standin else {})})


def assert_passed(case, output):
    verdict = re.search(rf"^ok \d+ {re.escape(case)}(?: # SKIP (.*))?$", output, re.MULTILINE)
    assert verdict, output[-4000:]
    if verdict[1]:
        pytest.skip(verdict[1])


def check(program, case, env=None, wrapper=()):
    assert_passed(case, run(*wrapper, BUILD / "tests" / program, "-p", case, env=env).stdout)


def selected_cases(request):
    """The cases of the tests in this run that use the fixture which asks."""
    return [
        item.callspec.params["case"]
        for item in request.session.items
        if request.fixturename in item.fixturenames
    ]


def run_together(wanted, env, program=ELEMENTS):
    """Each case's output. One process runs all; after a failure another takes the rest."""
    outputs = {}
    while left := [case for case in wanted if case not in outputs]:
        result = run(program, *(f"-p={case}" for case in left), env=env, check=False)
        passed = re.findall(r"^ok \d+ (\S+)", result.stdout, re.MULTILINE)
        outputs.update(dict.fromkeys(passed, result.stdout))
        if result.returncode != 0 or not passed:
            blamed = next((case for case in left if case not in passed), left[-1])
            details = re.split(r"(?m)^ok .*\n", result.stdout)[-1] + result.stderr
            outputs[blamed] = f"exit status {result.returncode}\n{details}"
    return outputs


@pytest.fixture(scope="module")
def comma_locale(tmp_path_factory):
    """Variables that make a locale named "comma" available, if it can be compiled here."""
    folder = tmp_path_factory.mktemp("locale")
    source = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    if shutil.which("localedef"):
        # The missing categories make it exit with 1.
        run("localedef", "-c", folder / "comma", input=source, check=False)
    return {"LOCPATH": str(folder)} if (folder / "comma/LC_NUMERIC").exists() else {}


@pytest.fixture(scope="module")
def gpu_outputs(request, comma_locale):
    need_gpu()
    return run_together(selected_cases(request), {**ON_CUDA, **comma_locale})


@pytest.mark.parametrize("case", cases("check-elements"))
def test_elements_on_the_cpu(case, comma_locale):
    check("check-elements", case, comma_locale)


@pytest.mark.parametrize("case", cuda_cases("check-elements", standin=True))
def test_elements_on_the_standin_driver(case, comma_locale):
    check("check-elements", case, {**ON_CUDA, **standin_env(), **comma_locale})


def test_elements_in_one_context_on_the_standin_driver():
    """The way that they run on a GPU."""
    env = {**ON_CUDA, **standin_env(), "CUDAMOTION_TEST_ONE_CONTEXT": "1"}
    wanted = [case for case in cases("check-elements", env) if "decimal-comma" not in case]
    outputs = run_together(wanted, env)
    for case in wanted:
        assert_passed(case, outputs[case])


@pytest.mark.alone
@pytest.mark.parametrize("case", cuda_cases("check-elements"))
def test_elements_on_the_gpu(case, gpu_outputs):
    assert_passed(case, gpu_outputs[case])


@pytest.mark.alone
def test_a_million_frames_on_the_gpu():
    need_gpu()
    check("check-elements", "/soak", {**ON_CUDA, "CUDAMOTION_SOAK_FRAMES": "1000000"})


@pytest.mark.parametrize("case", cuda_cases("check-kernels"))
def test_kernels_equal_their_twins(case):
    need_gpu()
    check("check-kernels", case)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck"])
@pytest.mark.parametrize("case", cuda_cases("check-kernels"))
def test_kernels_under_compute_sanitizer(case, tool):
    need_gpu()
    check("check-kernels", case, wrapper=compute_sanitizer(tool))
