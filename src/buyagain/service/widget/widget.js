// The service wraps this file in a function and supplies STYLE (widget.css) and TEXTS (texts.json).
// Nothing here parses HTML, so a catalogue's text stays text and a strict CSP has no objection.

const HOME = new URL("..", document.currentScript?.src || location.origin).href;
const SEEN_SHARE = 0.5;
const SEEN_MS = 500;
const PATIENCE_MS = 5000;
const EVENTS_AT_ONCE = 100;
const ICONS = { previous: "M10 3 5 8l5 5", next: "m6 3 5 5-5 5", hide: "m4 4 8 8m0-8-8 8" };

const sheet = new CSSStyleSheet();
sheet.replaceSync(STYLE);

// Widgets on one page share a page view. A single-page shop begins another by mounting them anew.
const page = { view: 0, widgets: 0 };

function make(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

function attempt(work, otherwise) {
  try { return work(); } catch { return otherwise; }
}

// Only http and https: a javascript: link in a catalogue would run in the shop's page.
function webAddress(text) {
  const url = text && attempt(() => new URL(text, document.baseURI));
  return url && ["http:", "https:"].includes(url.protocol) ? url.href : null;
}

class BuyItAgain extends HTMLElement {
  static observedAttributes = [
    "token", "service", "count", "per-category", "mode", "lang", "currency", "heading",
  ];

  #root = this.attachShadow({ mode: "open" });
  #answer = null;
  #request = null;
  #life = null;
  #stopWatching = () => {};
  #unsent = [];
  #soon = 0;

  connectedCallback() {
    this.#root.adoptedStyleSheets = [sheet];
    if (!page.widgets++) page.view = Math.floor(Math.random() * 2 ** 52);
    this.#life = new AbortController();
    const options = { capture: true, signal: this.#life.signal };
    const other = (event) => {
      const marked = event.composedPath().find((node) => node.dataset?.buyagainOther !== undefined);
      if (marked && event.button < 2) this.reportClick(marked.dataset.buyagainOther);
    };
    for (const type of ["click", "auxclick"]) document.addEventListener(type, other, options);
    this.#refreshSoon();
  }

  disconnectedCallback() {
    page.widgets--;
    this.#life.abort();
    this.#request?.abort();
    this.#show(null);
  }

  attributeChangedCallback(name, old, value) {
    if (old === value || !this.isConnected) return;
    // What the last customer saw and did must not pass to the next.
    if (name === "token") {
      this.#request?.abort();
      this.#unsent = [];
      this.#show(null);
    }
    this.#refreshSoon();
  }

  /** Ask for the list again, as after an order. This is not a new page view. */
  async refresh() {
    this.#request?.abort();
    if (!this.isConnected || !this.getAttribute("token")) return this.#show(null);
    const request = (this.#request = new AbortController());
    const question = {
      view: page.view,
      mode: this.getAttribute("mode") || "again",
      k: Number(this.getAttribute("count") || 12),
      per_category: Number(this.getAttribute("per-category")) || null,
    };
    const signal = AbortSignal.any([request.signal, AbortSignal.timeout(PATIENCE_MS)]);
    try {
      this.#show(await (await this.#call("POST", "widget", question, { signal })).json());
      this.#send();
    } catch (error) {
      if (request.signal.aborted) return;
      this.#show(null);
      console.warn(`buy-it-again shows nothing: ${error.message}`);
    }
    const { cards = [], experiment = null, arm = null } = this.#answer ?? {};
    this.#announce("load", { products: cards.map((card) => card.product), experiment, arm });
  }

  /** Count a click on one of the page's other recommendations. */
  reportClick(product = "") {
    this.#report("other_click", String(product).slice(0, 200));
  }

  #refreshSoon() {
    clearTimeout(this.#soon);
    this.#soon = setTimeout(() => this.refresh());
  }

  async #call(method, path, body, options) {
    const home = (this.getAttribute("service") || HOME).replace(/\/$/, "");
    const response = await fetch(`${home}/v1/${path}`, {
      method,
      headers: {
        Authorization: `Bearer ${this.getAttribute("token")}`,
        "Content-Type": "application/json",
      },
      body: body && JSON.stringify(body),
      ...options,
    });
    if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
    return response;
  }

  #announce(name, detail) {
    const options = { detail, bubbles: true, composed: true, cancelable: true };
    return this.dispatchEvent(new CustomEvent(`buyagain:${name}`, options));
  }

  // Cards that come into view together go in one request; a click goes before the page is left.
  #report(action, product) {
    this.#unsent.push({ action, product });
    if (action === "impression") setTimeout(() => this.#send(), 50);
    else this.#send();
  }

  #send() {
    if (!this.#answer || !this.#unsent.length) return;
    const { experiment } = this.#answer;
    const body = { view: page.view, experiment, events: this.#unsent.splice(0, EVENTS_AT_ONCE) };
    this.#call("POST", "widget/events", body, { keepalive: true }).catch(() => {});
    this.#send();
  }

  get #locale() {
    const lang = this.closest("[lang]")?.lang || document.documentElement.lang;
    return attempt(() => new Intl.Locale(lang.replace("_", "-")), new Intl.Locale("en"));
  }

  #text(key) {
    const own = this.getAttribute(key === "heading" ? key : `text-${key}`);
    return own ?? (TEXTS[this.#locale.language] ?? TEXTS.en)[key];
  }

  #address(attribute, card) {
    const values = { product: card.product, variant: card.variant_id ?? card.product };
    const fill = (_, key) => encodeURIComponent(values[key]);
    return webAddress(this.getAttribute(attribute)?.replace(/\{(product|variant)\}/g, fill));
  }

  #show(answer) {
    this.#stopWatching();
    this.#answer = answer;
    this.#root.replaceChildren();
    if (!this.toggleAttribute("shown", Boolean(answer?.cards.length))) return;

    const status = make("p", { class: "status", role: "status" });
    const items = new Map(answer.cards.map((card) => [this.#card(card, status), card]));
    const list = make("ul", { role: "list", part: "list" }, ...items.keys());
    const { arrows, update } = this.#arrows(list);
    const level = this.getAttribute("heading-level") || 2;
    const role = { role: "heading", "aria-level": level, id: "heading" };
    const heading = make("div", { class: "heading", part: "heading", ...role }, this.#text("heading"));
    const top = make("div", { class: "top" }, heading, ...arrows);
    this.#root.append(make("section", { "aria-labelledby": "heading" }, top, list, status));

    const resizing = new ResizeObserver(update);
    resizing.observe(list);
    const stopCounting = whenSeen(items.keys(), (item) => this.#seen(items.get(item)));
    this.#stopWatching = () => {
      resizing.disconnect();
      stopCounting();
    };
  }

  #seen(card) {
    if (card.seen) return;
    card.seen = true;
    this.#report("impression", card.product);
    this.#announce("impression", { product: card.product });
  }

  #arrows(list) {
    const arrows = ["previous", "next"].map((name, forward) => {
      const arrow = make("button", { class: "round", "aria-label": this.#text(name) }, icon(name));
      arrow.onclick = () => {
        const sign = Boolean(forward) === (getComputedStyle(list).direction === "ltr") ? 1 : -1;
        list.scrollBy({ left: sign * list.clientWidth * 0.85 });
      };
      return arrow;
    });
    const update = () => {
      const [place, room] = [Math.abs(list.scrollLeft), list.scrollWidth - list.clientWidth];
      // Not `disabled`, which would drop the keyboard's focus at the end of the list.
      arrows[0].ariaDisabled = String(place < 2);
      arrows[1].ariaDisabled = String(place > room - 2);
      for (const arrow of arrows) arrow.hidden = room < 2;
    };
    list.onscroll = update;
    // Browsers leave a half-hidden card where it is when the keyboard reaches it.
    list.addEventListener("focusin", ({ target }) => {
      if (!target.matches(":focus-visible")) return;
      target.closest("li")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    });
    return { arrows, update };
  }

  #card(card, status) {
    const name = card.name || card.product;
    const labelled = (key) => ({ "aria-label": `${this.#text(key)}: ${name}` });
    const clicked = (event) => {
      if (event.button > 1) return;
      this.#seen(card);
      this.#report("click", card.product);
      this.#announce("click", { product: card.product });
    };

    const link = webAddress(card.url) ?? this.#address("product-url", card);
    const naming = { class: "name", part: "name", title: name };
    const title = make(link ? "a" : "p", link ? { ...naming, href: link } : naming, make("bdi", {}, name));
    if (link) title.onclick = title.onauxclick = clicked;

    const initial = [...name][0].toUpperCase();
    const picture = make("div", { class: "picture", "aria-hidden": "true", "data-initial": initial });
    const src = webAddress(card.image_url) ?? this.#address("image-url", card);
    if (src) {
      const image = picture.appendChild(make("img", { alt: "", loading: "lazy", part: "image", src }));
      image.onerror = () => image.remove();
    }

    const cart = this.#address("cart-url", card);
    const adding = { class: "action add", part: "add", ...labelled("add") };
    const add = make(cart ? "a" : "button", cart ? { ...adding, href: cart } : adding, this.#text("add"));
    if (cart) add.onauxclick = clicked;
    add.onclick = (event) => {
      clicked(event);
      const detail = { product: card.product, variant: card.variant_id, name, price: card.price };
      if (!this.#announce("add", detail)) event.preventDefault();
    };

    const hiding = { class: "round hide", part: "hide", title: this.#text("hide") };
    const hide = make("button", { ...hiding, ...labelled("hide") }, icon("hide"));
    const line = (part, text, kind = "") => text && make("p", { class: `${part} ${kind}`, part }, text);
    const offer = make("div", { class: "offer" },
      title, picture,
      line("badge", card.badge && this.#text(card.badge), card.badge),
      line("price", card.price !== null && this.#price(card.price)),
      line("last", card.days_since !== null && this.#lastBought(card.days_since)),
      add, hide);

    const undoing = { class: "action", "aria-describedby": "gone", ...labelled("undo") };
    const undo = make("button", undoing, this.#text("undo"));
    const gone = make("div", { class: "gone", hidden: "" }, make("p", { id: "gone" }, this.#text("hidden")), undo);
    const setHidden = async (hidden) => {
      const { product } = card;
      status.textContent = "";
      try {
        await (hidden
          ? this.#call("POST", "hidden", { product })
          : this.#call("DELETE", `hidden?${new URLSearchParams({ product })}`));
      } catch {
        status.textContent = this.#text("failed");
        return;
      }
      [offer.hidden, gone.hidden] = [hidden, !hidden];
      (hidden ? undo : hide).focus();
      this.#announce("hide", { product, hidden });
    };
    hide.onclick = () => setHidden(true);
    undo.onclick = () => setHidden(false);
    return make("li", { part: "card", "data-product": card.product }, offer, gone);
  }

  #price(price) {
    const money = { style: "currency", currency: this.getAttribute("currency") };
    const plain = { minimumFractionDigits: 2, maximumFractionDigits: 2 };
    const written = (style) => price.toLocaleString(this.#locale, style);
    return attempt(() => written(money), written(plain));
  }

  #lastBought(days) {
    const [length, unit] = days < 21 ? [1, "day"] : days < 63 ? [7, "week"] : [30.4, "month"];
    const format = new Intl.RelativeTimeFormat(this.#locale, { numeric: "auto" });
    return this.#text("last").replace("{when}", format.format(-Math.round(days / length), unit));
  }
}

/** Call `seen` for each item that stays half on screen for a while. Returns what stops this. */
function whenSeen(items, seen) {
  const timers = new Map();
  const start = (item) => {
    clearTimeout(timers.get(item));
    timers.set(item, document.hidden ? 0 : setTimeout(() => seen(item), SEEN_MS));
  };
  const observer = new IntersectionObserver((entries) => {
    for (const { target, intersectionRatio } of entries) {
      clearTimeout(timers.get(target));
      if (intersectionRatio >= SEEN_SHARE) start(target);
      else timers.delete(target);
    }
  }, { threshold: SEEN_SHARE });
  for (const item of items) observer.observe(item);
  const restart = () => [...timers.keys()].forEach(start);
  document.addEventListener("visibilitychange", restart);
  return () => {
    observer.disconnect();
    timers.forEach((timer) => clearTimeout(timer));
    document.removeEventListener("visibilitychange", restart);
  };
}

if (!customElements.get("buy-it-again")) customElements.define("buy-it-again", BuyItAgain);
