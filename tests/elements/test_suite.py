"""Runs each case of check-elements."""

import functools
import shutil

import pytest

from support import need_gpu, run, standin_env
from support.programs import (
    ON_CUDA,
    assert_passed,
    cases,
    check,
    cuda_cases,
    run_together,
    selected_cases,
)

ONE_CONTEXT = {"CUDAMOTION_TEST_ONE_CONTEXT": "1"}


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


@functools.cache
def cases_of_a_gpu():
    return cases("check-elements", {**ON_CUDA, **standin_env(), **ONE_CONTEXT})


@pytest.mark.parametrize("case", cuda_cases("check-elements", standin=True))
def test_elements_on_the_standin_driver(case, comma_locale):
    """A case that a GPU runs has one context, as it does there. .ci/run has the other way too."""
    contexts = ONE_CONTEXT if case in cases_of_a_gpu() else {}
    check("check-elements", case, {**ON_CUDA, **standin_env(), **contexts, **comma_locale})


def test_cases_can_share_a_process_and_a_context(comma_locale):
    """A GPU runs them so. Here it is those of one element, and of the chain."""
    wanted = [case for case in cases_of_a_gpu() if case.startswith(("/cudamog2/", "/chain/"))]
    assert wanted
    outputs = run_together(wanted, {**ON_CUDA, **standin_env(), **ONE_CONTEXT, **comma_locale})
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
