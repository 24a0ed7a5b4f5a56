"""Models from other packages, exposed as distributions. The first is the manual's example."""

import json
import shlex
import subprocess
import sys
import tomllib

import pytest

import buyagain
from buyagain.errors import PluginError
from buyagain.models import plugins
from tests.service.running import serving
from tests.shops import fitted, orders_of, scores
from tests.test_docs import blocks

PAGE = dict(blocks("docs/own-models.md"))
SHOP = {("ann", "tea"): [0, 10, 20], ("ann", "mug"): [5], ("bob", "tea"): [4, 24]}
# On day 25 tea is 5 days into a median gap of 15, and mug 20 days into the default of 30.
ANNS = {"tea": 3 / (1 + 10 / 14), "mug": 1 / (1 + 10 / 14)}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay the package out as an installer does, with changes to its source if any."""
    site = tmp_path / "site"
    points = tomllib.loads(PAGE["toml"])["project"]["entry-points"]

    def install(old="", new=""):
        assert old in PAGE["python"]
        (about := site / "shop_models-1.0.dist-info").mkdir(parents=True, exist_ok=True)
        (about / "METADATA").write_text("Metadata-Version: 2.1\nName: shop-models\nVersion: 1.0\n")
        lines = [f"[{group}]\n{n} = {to}\n" for group in points for n, to in points[group].items()]
        (about / "entry_points.txt").write_text("".join(lines))
        (site / "shop_models.py").write_text(PAGE["python"].replace(old, new))
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
        unload()
        return about

    def unload():
        plugins.load.cache_clear()
        sys.modules.pop("shop_models", None)

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield install
    unload()


def test_the_manuals_example_from_evaluate_to_serve(install, run, tmp_path, monkeypatch):
    install()
    monkeypatch.chdir(tmp_path)
    results = [run(*shlex.split(line)[1:]) for line in PAGE["sh"].splitlines()]
    model = buyagain.load("model")

    assert [result.code for result in results] == [0] * 4
    assert "ontime" in results[1].out
    assert model.models["again"].patience == 7
    with serving("model", "--at", "2030-01-01") as server:
        served = server.client.get("/v1/recommendations?customer=C000007").json()
    expected = scores(model, "C000007", at="2030-01-01")
    assert {one["product"]: one["score"] for one in served["recommendations"]} == expected != {}


def test_help_and_errors_name_it_and_help_imports_nothing(install, run):
    install()
    code = "from buyagain.cli.app import *; app(['fit', '--help'], standalone_mode=False)"
    code += "; assert not {'numpy', 'pyarrow', 'shop_models'} & sys.modules.keys()"

    assert "ontime" in subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "boosted, ontime" in run("evaluate", "orders.csv", "--models", "ontim").err


def test_its_fitted_parts_are_saved_and_follow_new_products(install, tmp_path):
    install()
    fitted(SHOP, "ontime", out=tmp_path / "m")
    model = buyagain.load(tmp_path / "m")

    assert scores(model, "ann") == pytest.approx(ANNS)
    model.update(orders_of({("cy", "a first product"): [24]})).save(tmp_path / "m")
    assert scores(buyagain.load(tmp_path / "m"), "ann") == pytest.approx(ANNS)
    assert model.forget("bob").models["again"].gaps[-1] == 10


def test_flags_tuples_and_dicts_survive_a_folder(install, tmp_path):
    more = "on: bool = True\n    spans: tuple = (1,)\n    by_id: dict = field(init=False)\n\n"
    install("def fit(self, data, mode):", f"{more}    def fit(self, data, mode):\n"
            "        self.by_id = {'tea': np.ones(2), (1, 2): [None]}")  # fmt: skip
    fitted(SHOP, "ontime", out=tmp_path / "m", on="false", spans="7, 28")
    model = buyagain.load(tmp_path / "m").models["again"]

    assert (model.on, model.spans, model.by_id[1, 2]) == (False, (7, 28), [None])
    assert model.by_id["tea"].tolist() == [1, 1]


@pytest.mark.parametrize("change", ["uninstalled", "other fields"])
def test_without_its_package_a_folder_says_so_and_keeps_its_orders(install, run, tmp_path, change):
    about = install()
    fitted(SHOP, "ontime", out=tmp_path / "m")
    install("gaps", "medians")
    if change == "uninstalled":
        (about / "entry_points.txt").unlink()
    result = run("recommend", tmp_path / "m")

    assert result.code == 2
    assert "holds the model 'ontime'" in result.err
    assert run("fit", "--out", tmp_path / "m", "--model", "frequency", "--no-due").code == 0
    assert buyagain.load(tmp_path / "m").ledger.line_count == 6


@pytest.mark.parametrize("name", ["shop_models:OnTime", "shop_models.OnTime", "shop_models"])
def test_a_folder_cannot_name_a_module_to_import(install, tmp_path, name):
    fitted(SHOP, out=tmp_path / "m")
    install()
    path = tmp_path / "m" / "versions" / "1" / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["models"]["again"]["model"] = name
    path.write_text(json.dumps(manifest))

    with pytest.raises(PluginError, match="not installed"):
        buyagain.load(tmp_path / "m")
    assert "shop_models" not in sys.modules


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import numpy as np", "import not_there", "ModuleNotFoundError.*not_there"),
        ("OnTime(PastProductsModel)", "OnTime", "Derive it from"),
        ("def score_pairs", "def scores", "method score_pairs"),
        ('"ontime"', '"other"', "name = 'ontime'"),
        ("@dataclass", "", "Decorate"),
        ("float = 14.0", "float", "setting patience"),
        ("return pairs.counts /", "return [1] or", "1 score.s. for 2 product"),
        ("return pairs.counts /", "return np.inf /", "infinite"),
        ("pairs = data", "self.kept = pairs = data", "sets kept, which is no field"),
        ("30.0)", "30.0, object)", "field gaps .* cannot be saved"),
    ],
)
def test_a_mistake_in_a_model_is_named(install, tmp_path, old, new, message):
    install(old, new)
    with pytest.raises(PluginError, match=message):
        fitted(SHOP, "ontime", out=tmp_path / "m").recommend("ann")
