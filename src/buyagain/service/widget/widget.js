// The service wraps this file in a function and supplies STYLE (widget.css) and TEXTS (texts.json).
// Nothing here parses HTML, so a catalogue's text stays text and a strict CSP has no objection.

const HOME = new URL("..", document.currentScript?.src || location.origin).href;
const SEEN_SHARE = 0.5;
const SEEN_MS = 500;
const TIMEOUT_MS = 5000;
const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PX = 24;
const EVENTS_AT_ONCE = 100;
const MAX_NAME_LENGTH = 100;
// Attributes that decide which cards there are, and those that only decide how they are drawn.
const REQUEST_ATTRIBUTES = ["token", "service", "mode", "count", "per-category"];
const DISPLAY_ATTRIBUTES = [
  "lang", "currency", "heading", "heading-level", "cart-url", "product-url", "image-url",
  ...Object.keys(TEXTS.en).map((key) => `text-${key}`),
];
const ICONS = { previous: "M10 3 5 8l5 5", next: "m6 3 5 5-5 5", hide: "m4 4 8 8m0-8-8 8" };

const sheet = new CSSStyleSheet();
sheet.replaceSync(STYLE);

// Widgets on one page share a page view. A single-page shop begins another by mounting them anew.
const page = { view: 0, widgets: 0 };

function make(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value) node.setAttribute(name, value);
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

// A token is a JSON Web Token, so a renewed one can be told from another customer's.
function customerOf(token) {
  const claims = () => atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
  return attempt(() => String(JSON.parse(claims()).sub), token);
}

// The end of a name holds the size or flavour, so a very long one loses its middle.
function shortened(name) {
  const [letters, half] = [[...name], MAX_NAME_LENGTH / 2];
  return letters.length > MAX_NAME_LENGTH ? letters.toSpliced(half, letters.length - 2 * half, "…").join("") : name;
}

// Says which button or link this is, in a way that outlasts drawing its card again.
function controlOf(node) {
  const item = node?.closest("li");
  return item && { item, product: item.dataset.product, name: node.closest("[data-control]")?.dataset.control };
}

class BuyItAgain extends HTMLElement {
  static observedAttributes = [...REQUEST_ATTRIBUTES, ...DISPLAY_ATTRIBUTES];

  #root = this.attachShadow({ mode: "open" });
  #heading = make("div", { class: "heading", part: "heading", role: "heading", id: "heading" });
  #arrows = ["previous", "next"].map((name) => make("button", { class: "round", name }, icon(name)));
  #list = make("ul", { role: "list", part: "list" });
  #status = make("p", { class: "status", role: "status" });
  // The service's cards, each with its state here: `seen`, `busy`, `hidden` and `kept`.
  #cards = [];
  #request = null;
  #connection = null;
  #stopCounting = () => {};
  #unsent = [];
  #lastTap = null;
  #refreshTimer = 0;

  constructor() {
    super();
    const list = this.#list;
    const top = make("div", { class: "top" }, this.#heading, ...this.#arrows);
    const section = make("section", { "aria-labelledby": "heading" }, top, list, this.#status);
    this.#root.append(make("div", { class: "frame" }, section));
    this.#arrows.forEach((arrow, forward) => {
      arrow.onclick = () => {
        const sign = Boolean(forward) === (getComputedStyle(list).direction === "ltr") ? 1 : -1;
        list.scrollBy({ left: sign * list.clientWidth * 0.85 });
      };
    });
    list.onscroll = () => this.#updateArrows();
    new ResizeObserver(list.onscroll).observe(list);
    // Browsers leave a half-hidden card where it is when the keyboard reaches it.
    list.onkeyup = ({ key, target }) => {
      if (key === "Tab") target.closest("li")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    };
    list.addEventListener("click", (event) => this.#ignoreSecondTap(event), { capture: true });
  }

  connectedCallback() {
    this.#root.adoptedStyleSheets = [sheet];
    if (!page.widgets++) page.view = Math.floor(Math.random() * 2 ** 52);
    this.#connection = new AbortController();
    const options = { capture: true, signal: this.#connection.signal };
    const other = (event) => {
      const marked = event.composedPath().find((node) => node.dataset?.buyagainOther !== undefined);
      if (marked && event.button < 2) this.reportClick(marked.dataset.buyagainOther);
    };
    for (const type of ["click", "auxclick"]) document.addEventListener(type, other, options);
    this.#refreshSoon();
  }

  disconnectedCallback() {
    page.widgets--;
    this.#connection.abort();
    this.#send();
    this.#clear();
  }

  attributeChangedCallback(name, old, value) {
    if (old === value || !this.isConnected) return;
    if (DISPLAY_ATTRIBUTES.includes(name)) return this.#draw();
    // What the last customer saw and did must not pass to the next.
    if (name === "token" ? old && customerOf(old) !== customerOf(value) : name === "mode") this.#clear();
    this.#refreshSoon();
  }

  /** Ask for the list again, as after an order. This is not a new page view. */
  async refresh() {
    if (!this.isConnected || !this.getAttribute("token")) return;
    this.#request?.abort();
    const { signal } = (this.#request = new AbortController());
    const question = {
      view: page.view,
      mode: this.getAttribute("mode") || "again",
      k: Number(this.getAttribute("count") || 12),
      per_category: Number(this.getAttribute("per-category")) || null,
    };
    // The answer will lack a hidden card, which must stay so that it can be undone.
    for (const card of this.#cards) card.kept = card.hidden || card.busy;
    this.#send();
    let outcome;
    try {
      const { cards, experiment, arm } = await (await this.#call("POST", "widget", question, signal)).json();
      outcome = { experiment, arm };
      this.#merge(cards);
    } catch (error) {
      if (signal.aborted) return;
      outcome = { experiment: null, arm: null, error: error.message };
      console.warn(`buy-it-again could not load its cards: ${error.message}`);
    }
    const products = this.#cards.filter((card) => !card.hidden).map((card) => card.product);
    this.#announce("load", { products, ...outcome });
  }

  /** Count a click on one of the page's other recommendations. */
  reportClick(product = "") {
    this.#report("other_click", String(product).slice(0, 200));
  }

  #refreshSoon() {
    clearTimeout(this.#refreshTimer);
    this.#refreshTimer = setTimeout(() => this.refresh());
  }

  #clear() {
    this.#request?.abort();
    this.#cards = [];
    this.#unsent = [];
    this.#merge([]);
  }

  #merge(fresh) {
    const old = new Map(this.#cards.map((card) => [card.product, card]));
    const cards = fresh.map((card) => Object.assign(old.get(card.product) ?? {}, card));
    this.#cards.forEach((card, place) => {
      if (card.kept && !cards.includes(card)) cards.splice(place, 0, card);
    });
    this.#cards = cards;
    this.#status.textContent = "";
    this.#draw();
  }

  // A call that cannot be cancelled changes something, so it also outlives the page.
  async #call(method, path, body, cancel) {
    const home = (this.getAttribute("service") || HOME).replace(/\/$/, "");
    const response = await fetch(`${home}/v1/${path}`, {
      method,
      headers: {
        Authorization: `Bearer ${this.getAttribute("token")}`,
        "Content-Type": "application/json",
      },
      body: body && JSON.stringify(body),
      signal: AbortSignal.any([cancel, AbortSignal.timeout(TIMEOUT_MS)].filter(Boolean)),
      keepalive: !cancel,
    });
    if (response.ok) return response;
    throw new Error(`${response.status} ${await response.text()}`, { cause: response.status });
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
    while (this.#unsent.length && this.getAttribute("token")) {
      const events = this.#unsent.splice(0, EVENTS_AT_ONCE);
      this.#call("POST", "widget/events", { view: page.view, events }).catch(() => {});
    }
  }

  get #locale() {
    const lang = this.closest("[lang]")?.lang || document.documentElement.lang;
    return attempt(() => new Intl.Locale(lang.replace("_", "-")), new Intl.Locale("en"));
  }

  #text(key) {
    const own = this.getAttribute(key === "heading" ? key : `text-${key}`);
    return own ?? (TEXTS[this.#locale.language] ?? TEXTS.en)[key];
  }

  // A pattern that needs a variant id gives no address for a product that has none.
  #address(attribute, card) {
    const pattern = this.getAttribute(attribute);
    if (!pattern || (pattern.includes("{variant}") && !card.variant_id)) return null;
    const fill = (_, key) => encodeURIComponent(key === "variant" ? card.variant_id : card.product);
    return webAddress(pattern.replace(/\{(product|variant)\}/g, fill));
  }

  /** Bring the page up to date with the cards, keeping scroll, focus and each unchanged card. */
  #draw() {
    const list = this.#list;
    const [left, focused] = [list.scrollLeft, controlOf(this.#root.activeElement)];
    const before = [...list.children];
    const items = this.#cards.map((card) => this.#item(card))
      .map((item) => before.find((old) => old.isEqualNode(item)) ?? item);
    for (const old of before) if (!items.includes(old)) old.remove();
    items.forEach((item, place) => {
      if (list.children[place] !== item) list.insertBefore(item, list.children[place] ?? null);
    });
    this.toggleAttribute("shown", items.length > 0);
    this.#heading.textContent = this.#text("heading");
    this.#heading.setAttribute("aria-level", this.getAttribute("heading-level") || 2);
    for (const arrow of this.#arrows) arrow.setAttribute("aria-label", this.#text(arrow.name));

    if (focused && !this.#root.activeElement) {
      // If the product has gone, focus its neighbour as a whole, where Enter buys nothing.
      const same = items.find((item) => item.dataset.product === focused.product);
      const neighbour = items[before.indexOf(focused.item)] ?? items.at(-1);
      (same?.querySelector(`[data-control=${focused.name}]`) ?? same ?? neighbour)?.focus({ preventScroll: true });
    }
    if (list.scrollLeft !== left) list.scrollTo({ left, behavior: "instant" });
    this.#updateArrows();

    const cardOf = new Map(items.map((item, place) => [item, this.#cards[place]]));
    this.#stopCounting();
    if (items.length) this.#stopCounting = whenSeen(items, (item) => this.#seen(cardOf.get(item)));
  }

  #updateArrows() {
    const [list, [previous, next]] = [this.#list, this.#arrows];
    const [place, room] = [Math.abs(list.scrollLeft), list.scrollWidth - list.clientWidth];
    // Not `disabled`, which would drop the keyboard's focus at the end of the list.
    previous.ariaDisabled = String(place < 2);
    next.ariaDisabled = String(place > room - 2);
    previous.hidden = next.hidden = room < 2;
  }

  // The second half of a double tap would press a button again, or whatever has taken its place.
  #ignoreSecondTap(event) {
    const { detail: taps, clientX: x, clientY: y } = event;
    const { product, name } = controlOf(event.target) ?? {};
    const [last, time] = [this.#lastTap, performance.now()];
    const follows = last && time - last.time < DOUBLE_TAP_MS && Math.hypot(x - last.x, y - last.y) < DOUBLE_TAP_PX;
    if (taps && follows && (taps > 1 || product !== last.product || name !== last.name)) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      this.#lastTap = taps && name ? { x, y, time, product, name } : null;
    }
  }

  #seen(card) {
    if (card.seen) return;
    card.seen = true;
    this.#report("impression", card.product);
    this.#announce("impression", { product: card.product });
  }

  #item(card) {
    const attributes = { part: "card", tabindex: "-1", "data-product": card.product, "aria-busy": card.busy };
    const name = card.name || card.product;
    return make("li", attributes, card.hidden ? this.#gone(card, name) : this.#offer(card, name));
  }

  #offer(card, name) {
    const clicked = (event) => {
      if (event.button > 1) return;
      this.#seen(card);
      this.#report("click", card.product);
      this.#announce("click", { product: card.product });
    };
    const link = webAddress(card.url) ?? this.#address("product-url", card);
    const naming = { class: "name", part: "name", title: name, href: link, "data-control": link && "link" };
    const title = make(link ? "a" : "p", naming, make("bdi", {}, shortened(name)));
    if (link) title.onclick = title.onauxclick = clicked;

    const initial = [...name][0].toUpperCase();
    const picture = make("div", { class: "picture", "aria-hidden": "true", "data-initial": initial });
    const src = webAddress(card.image_url) ?? this.#address("image-url", card);
    if (src) {
      const image = Object.assign(make("img", { loading: "lazy", part: "image", src }), { alt: "" });
      image.onerror = () => image.remove();
      picture.append(image);
    }

    // A product that `cart-url` has no address for gets a link to its page instead, if it has one.
    const cart = this.#address("cart-url", card);
    const addable = cart || !this.getAttribute("cart-url");
    const [key, href] = addable ? ["add", cart] : ["view", link];
    const acting = { class: "action add", part: "add", href, "data-control": "add", ...this.#label(key, name) };
    const action = (addable || link) && make(href ? "a" : "button", acting, this.#text(key));
    if (href) action.onclick = action.onauxclick = clicked;
    if (addable) {
      action.onclick = (event) => {
        clicked(event);
        const detail = { product: card.product, variant: card.variant_id, name, price: card.price };
        if (!this.#announce("add", detail)) event.preventDefault();
      };
    }

    const hiding = { class: "round hide", part: "hide", title: this.#text("hide"), ...this.#label("hide", name) };
    const line = (part, text, kind = "") => text && make("p", { class: `${part} ${kind}`, part }, text);
    return make("div", { class: "offer" },
      title, picture,
      line("badge", card.badge && this.#text(card.badge), card.badge),
      line("price", card.price !== null && this.#price(card.price)),
      line("last", card.days_since !== null && this.#lastBought(card.days_since)),
      action, this.#toggle(card, hiding, icon("hide")));
  }

  #gone(card, name) {
    const id = `gone-${encodeURIComponent(card.product)}`;
    const undoing = { class: "action", "aria-describedby": id, ...this.#label("undo", name) };
    return make("div", { class: "gone" },
      make("p", { class: "name", part: "name" }, make("bdi", {}, shortened(name))),
      make("p", { class: "last", id }, this.#text("hidden")),
      this.#toggle(card, undoing, this.#text("undo")));
  }

  #label(key, name) {
    return { "aria-label": `${this.#text(key)}: ${name}` };
  }

  /** Return the button that hides a card, or shows it again. */
  #toggle(card, attributes, content) {
    const button = make("button", { ...attributes, "data-control": "toggle", "aria-disabled": card.busy }, content);
    button.onclick = async () => {
      if (card.busy) return;
      const [{ product }, hidden] = [card, !card.hidden];
      card.busy = card.kept = true;
      button.ariaDisabled = button.closest("li").ariaBusy = "true";
      this.#status.textContent = "";
      const failure = await (hidden
        ? this.#call("POST", "hidden", { product })
        : this.#call("DELETE", `hidden?${new URLSearchParams({ product })}`)
      ).then(() => null, (error) => (error.cause === 401 ? "expired" : "failed"));
      if (!this.#cards.includes(card)) return; // another customer has signed in meanwhile
      Object.assign(card, { busy: false, hidden: failure ? !hidden : hidden });
      if (this.#lastTap) this.#lastTap.time = performance.now();
      this.#draw();
      if (failure) this.#status.textContent = this.#text(failure);
      else this.#announce("hide", { product, hidden });
    };
    return button;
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
