"""The kernels' tests run at each instruction set, and unchanged on a GPU or its emulation."""

import pytest

from salfast.kernels import device, runtime

ALSO_ON_GPU = {"test_distances", "test_fm", "test_pixels", "test_regions", "test_vectors"}
CPU_ONLY = {
    "test_a_cost_function_of_ones_own",
    "test_a_step_of_descent_follows_the_numerical_gradient",
    "test_identical_sequences_are_computed_once",
    "test_path",
    "test_resize_area",
    "test_sweeps_reach_a_minimum_of_the_penalised_loss",
    "test_the_best_are_exact_however_rough_the_scan",
    "test_the_cores_scan_refuses_bad_arguments",
    "test_the_scan_is_exact_on_its_integers",
}
SLOW_TO_EMULATE = {
    "test_every_colour_lands_in_its_exact_bin",
    "test_every_form_of_output_over_several_tiles",
}


def pytest_generate_tests(metafunc):
    has_isa = "isa" in metafunc.fixturenames
    backends = list(runtime.available_isas()) if has_isa else ["cpu"]
    if metafunc.definition.path.stem in ALSO_ON_GPU and metafunc.function.__name__ not in CPU_ONLY:
        slow = metafunc.function.__name__ in SLOW_TO_EMULATE and bool(device.missing())
        backends.append(pytest.param("cuda", marks=[pytest.mark.gpu, *[pytest.mark.slow] * slow]))
    if has_isa or len(backends) > 1:
        metafunc.parametrize("backend", backends, indirect=True)


@pytest.fixture(autouse=True)
def backend(request):
    name = getattr(request, "param", "cpu")
    if name == "cuda":
        request.getfixturevalue("cupy")
        with device.using_device(name):
            yield name
    else:
        with runtime.using_isa(runtime.isa() if name == "cpu" else name):
            yield name


@pytest.fixture
def isa(backend):
    """Runs a test once at each instruction set that the machine has."""
    return backend
