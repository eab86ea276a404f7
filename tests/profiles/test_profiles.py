"""Which profile a tree gets, and what happens where there is none."""

import shutil

import pytest

import schemac
from harness import peer, trees
from schemac.base import tree
from schemac.profiles.aten import AtenProfile
from schemac.profiles.releases import described_releases, release_layers
from schemac.targets import target_named

ENTRIES = """
- func: f(Tensor self, str mode) -> Tensor
  dispatch:
    CPU, CUDA: f
    SparseCUDA, SparseXPU: f_sparse
"""


@pytest.fixture
def checkout(tmp_path):
    """Makes a checkout with this version.txt, and returns its operator file."""

    def make(version, entries=ENTRIES):
        aten = trees.make_later_tree(tmp_path, entries)
        if version:
            (tmp_path / "version.txt").write_text(version)
        return aten / "native/native_functions.yaml"

    return make


def natives(source, **options):
    return schemac.compile(source, ["cpp"], **options).files["ATen/ops/f_native.h"]


@pytest.mark.parametrize(
    ("release", "count"), [(None, 0), ("2.9", 0), ("2.13", 0), ("2.15", 2), ("2.100", 99), ("3.0", 99), ("nightly", 99)]
)
def test_layers_add_up_to_the_release(release, count):
    assert release_layers(release) == [f"pytorch-{known}" for known in described_releases()[1 : count + 1]]


def test_an_early_release_generates_fewer_variants(checkout):
    source = checkout(None, trees.entries_of(["avg_pool1d"]))
    assert [len(schemac.analyze(source, release=release).operators) for release in ("2.1", "2.5", "2.6")] == [1, 1, 2]


@pytest.mark.parametrize("release", described_releases())
def test_each_file_declares_its_release_and_has_no_stray_keys(release, tmp_path):
    (tmp_path / "empty.toml").touch()  # only with a user's file is the profile checked strictly
    assert AtenProfile.of_release(release, tmp_path / "empty.toml").releases[-1] == release


@pytest.mark.parametrize(
    ("version", "export", "string"),
    [
        ("2.13.0", "TORCH_API", "c10"),
        ("2.14.1", "TORCH_API", "c10"),
        ("2.15.0a0", "TORCH_CUDA_CPP_API", "c10"),
        ("2.16.0+cpu", "TORCH_CUDA_CPP_API", "::std"),
    ],
)
def test_the_trees_release_picks_the_profile(checkout, version, export, string):
    text = natives(checkout(version), devices="xpu")
    assert f"TORCH_API at::Tensor f(const at::Tensor & self, {string}::string_view mode);" in text
    assert f"{export} at::Tensor f_sparse(" in text
    assert text.count("string_view mode") == 2


def test_a_users_profile_goes_over_the_nearest_release(checkout, tmp_path, errors):
    source, profile = checkout("2.99.0a0"), tmp_path / "mine.toml"
    (error,) = errors(source, ["cpp"])
    assert f'`releases = ["2.99"]` and how it differs from {described_releases()[-1]}' in error.hint
    profile.write_text('releases = ["2.5", "2.99"]\ncpp_key_exports.SparseCUDA = "MINE"')
    text = "MINE at::Tensor f_sparse(const at::Tensor & self, ::std::string_view mode);"
    assert text in natives(source, profile=profile)
    assert "c10::string_view" in natives(source, profile=profile, release="2.5")


@pytest.mark.parametrize("version", ["2.12.1", "2.99.0"])
def test_no_backend_but_json_serves_an_unknown_release(checkout, errors, version):
    source = checkout(version, trees.entries_of(["add"]))
    for backend in set(target_named("aten").backends) - {"json"}:
        assert [error.code for error in errors(source, [backend])] == ["unknown-release"], backend
    assert schemac.compile(source, ["json"]).files


def test_nor_for_an_overlay(checkout, tmp_path, errors):
    aten, overlay = checkout("2.12.0"), tmp_path / "npu.yaml"
    overlay.write_text("backend: XLA\ncpp_namespace: npu\nsupported: [f]")
    assert [error.code for error in errors(overlay, ["registration"], aten=aten)] == ["unknown-release"]
    files = schemac.compile(overlay, ["registration"], aten=aten, release="2.16").files
    assert "::std::string_view mode" in files["XLANativeFunctions.h"]


def test_check_and_explain_work_on_an_unknown_release(checkout, tmp_path):
    source = checkout("2.5.0")
    (tmp_path / "torchgen/aoti").mkdir(parents=True)
    (tmp_path / "torchgen/aoti/fallback_ops.py").write_text('inductor_fallback_ops = {"aten.f.default"}')
    assert [(diagnostic.code, diagnostic.severity) for diagnostic in schemac.check(source)] == [
        ("unknown-release", "warning")
    ]
    assert "Signatures, as PyTorch 2.13 spells them" in schemac.explain(source, "f")
    source.write_text(ENTRIES + "  tags: nonesuch\n")
    assert [diagnostic.code for diagnostic in schemac.check(source)] == ["unknown-tag"]


def test_a_tree_that_states_no_release(checkout, tmp_path, monkeypatch, errors):
    source, other = checkout(None), tmp_path / "other"
    assert natives(source) == natives(source, release=peer.RELEASE)
    templates = shutil.copytree(source.parents[1] / "templates", other / "aten/src/ATen/templates")
    (other / "version.txt").write_text("2.16.0")
    assert "::std::string_view" in natives(source, templates=templates)
    monkeypatch.setattr(tree, "package_folder", lambda name: None)
    assert [(error.code, "states no release" in error.message) for error in errors(source, ["cpp"])] == [
        ("unknown-release", True)
    ]
    (other / "torchgen").mkdir()
    monkeypatch.chdir(other)
    assert "::std::string_view" in natives(source)
