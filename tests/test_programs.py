"""Runs each case of the C test programs."""

import pytest

from support import BUILD, built_with_cuda, compute_sanitizer, need_gpu, run, standin_env

ON_CUDA = {"CUDAMOTION_TEST_BACKEND": "cuda"}


def cases(program, env=None):
    lines = run(BUILD / "tests" / program, "-l", env=env).stdout.splitlines()
    return [line.removeprefix("# ") for line in lines if line.removeprefix("# ").startswith("/")]


def cuda_cases(program, standin=False):
    if not built_with_cuda():
        return [pytest.param(None, marks=pytest.mark.skip("built without CUDA"))]
    return cases(program, {**ON_CUDA, **(standin_env() if standin else {})})


def check(program, case, env=None, wrapper=()):
    output = run(*wrapper, BUILD / "tests" / program, "-p", case, env=env).stdout
    assert f"ok 1 {case}\n" in output


@pytest.mark.parametrize("case", cases("check-elements"))
def test_elements_on_the_cpu(case):
    check("check-elements", case)


@pytest.mark.parametrize("case", cuda_cases("check-elements", standin=True))
def test_elements_on_the_standin_driver(case):
    check("check-elements", case, {**ON_CUDA, **standin_env()})


@pytest.mark.parametrize("case", cuda_cases("check-elements"))
def test_elements_on_the_gpu(case):
    need_gpu()
    check("check-elements", case, ON_CUDA)


@pytest.mark.parametrize("case", cuda_cases("check-kernels"))
def test_kernels_equal_their_twins(case):
    need_gpu()
    check("check-kernels", case)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck"])
@pytest.mark.parametrize("case", cuda_cases("check-kernels"))
def test_kernels_under_compute_sanitizer(case, tool):
    need_gpu()
    check("check-kernels", case, wrapper=compute_sanitizer(tool))
