import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pyarrow as pa
import pytest

import buyagain
from buyagain.days import to_date, to_day
from buyagain.state import open_state
from tests.service.running import serving
from tests.widget.site import OWN, PAGE, REGULARS, TODAY

# It notes the widget's events, and lets a test hold back or fail the requests to some path.
SPY = """
window.heard = {};
window.sent = [];
for (const name of ["load", "add", "hide"])
  addEventListener(`buyagain:${name}`, (event) => { heard[name] = event.detail; });
const realFetch = fetch;
window.fetch = async (url, options) => {
  const path = new URL(url, location).pathname;
  sent.push(path);
  if (path === window.failing) throw new TypeError("no connection");
  if (path === window.held) await new Promise((release, abort) => {
    window.release = release;
    options.signal.onabort = () => abort(options.signal.reason);
  });
  return realFetch(url, options);
};
"""


@pytest.fixture(scope="session")
def site(shop, tmp_path_factory):
    """A service, and a shop's web server at another origin."""
    pages, folder = tmp_path_factory.mktemp("pages"), tmp_path_factory.mktemp("widget") / "model"
    (pages / "milk.html").write_text("<title>Milk</title>")
    (pages / "milk.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    )
    own = [
        {"customer": customer, "product": product, "date": to_date(to_day(TODAY) - ago)}
        for customer in REGULARS
        for product, (_, days) in OWN.items()
        for ago in days
    ]
    orders = pa.concat_tables([shop.orders(), pa.Table.from_pylist(own)], promote_options="default")
    listed = [{"product": product, **facts} for product, (facts, _) in OWN.items()]
    products = pa.concat_tables(
        [shop.catalogue(), pa.Table.from_pylist(listed)], promote_options="default"
    )
    buyagain.fit(orders, products=products, model="frequency", out=folder)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=pages)
    ) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{web.server_port}"
        with (
            serving(folder, "--at", TODAY, "--origin", origin, storefront=True) as server,
            open_state(folder) as state,
        ):
            yield SimpleNamespace(
                server=server,
                folder=folder,
                regulars=iter(REGULARS),
                state=state,
                pages=pages,
                origin=origin,
            )
        web.shutdown()


@pytest.fixture
def regular(site):
    """A customer whom no other test touches."""
    return next(site.regulars)


@pytest.fixture
def spied_page(page):
    page.add_init_script(SPY)
    return page


@pytest.fixture
def visit(site, spied_page, regular):
    """Open a shop page with the widget, and return what its load event says."""

    def visit(attributes="", lang="en", style="", customer=regular, token=None, wait=True):
        token = token or site.server.token(customer)
        filled = {"lang": lang, "style": style, "token": token, "attributes": attributes}
        name = f"{len(list(site.pages.iterdir()))}.html"
        (site.pages / name).write_text(PAGE.format(service=site.server.url, **filled))
        spied_page.goto(f"{site.origin}/{name}")
        return spied_page.wait_for_function("() => heard.load").json_value() if wait else None

    return visit


@pytest.fixture
def state(tmp_path, database):
    with open_state(tmp_path, database) as state:
        yield state
