// One selection for the whole page, which the address keeps. An element's data-key says what it is, and its
// data-related what belongs to it: a finding's kernel and lines, or a loop's line.

class PageSelection {
  constructor() {
    this.key = "";
    this.keys = new Set(); // The key, and what belongs to it.
    this.relations = new Map();
    this.listeners = [];
    this.elements = [...document.querySelectorAll("[data-key]")];
    this.bar = document.querySelector("#selection");
    for (const element of this.elements) {
      for (const other of element.dataset.related?.split(" ") ?? []) this.relate(element.dataset.key, other);
      element.addEventListener("click", (event) => {
        if (!event.target.closest("a, summary") && getSelection().isCollapsed) this.chooseElement(element);
      });
    }
    this.bar.querySelector("button").addEventListener("click", () => this.choose());
    addEventListener("hashchange", () => this.readAddress());
  }

  relate(first, second) {
    if (!first || !second) return;
    for (const [key, other] of [[first, second], [second, first]]) {
      this.relations.set(key, (this.relations.get(key) ?? new Set()).add(other));
    }
  }

  // The listener is given the event of a timeline that was chosen, if it was one: [timeline, lane, mark].
  listen(listener) {
    this.listeners.push(listener);
  }

  chooseElement(element) {
    const texts = [...element.querySelectorAll("h2, .text:not(.stall)")].map((part) => part.textContent.trim());
    this.choose(element.dataset.key, (element.matches(".source *") ? texts.at(-1) : texts[0]) ?? element.textContent);
  }

  choose(key = "", name = "", span = null) {
    this.key = key;
    this.keys = new Set(key ? [key, ...(this.relations.get(key) ?? [])] : []);
    for (const element of this.elements) {
      element.classList.toggle("selected", element.dataset.key === key);
      element.classList.toggle("related", this.keys.has(element.dataset.key));
    }
    for (const listener of this.listeners) listener(span);
    this.showBar(name);
    const address = new URLSearchParams({ ...(key && { select: key }), ...(span && { span: span.join("-") }) });
    history.replaceState(null, "", address.size > 0 ? `#${address}` : location.pathname);
  }

  // A button for each section that shows a part of the selection.
  showBar(name) {
    const targets = new Map();
    for (const query of [".selected", ".listing .guilty.related", ".related", ".timeline:has(.selection:not(:empty))"]) {
      for (const element of document.querySelectorAll(query)) {
        if (!targets.has(element.closest("section"))) targets.set(element.closest("section"), element);
      }
    }
    const buttons = [...document.querySelectorAll("section")].filter((one) => targets.has(one)).map((section) => {
      const button = Object.assign(document.createElement("button"), { type: "button" });
      button.textContent = document.querySelector(`nav a[href="#${section.id}"]`)?.textContent ?? "Finding";
      button.addEventListener("click", () => this.scrollTo(targets.get(section)));
      return button;
    });
    this.bar.hidden = !this.key;
    this.bar.querySelector("b").textContent = name;
    this.bar.querySelector("span").replaceChildren(...buttons);
  }

  scrollTo(element) {
    element.closest("details")?.setAttribute("open", "");
    const kernel = element.closest(".kernels tbody[id]");
    if (kernel) {
      kernel.hidden = kernel.rows[1].hidden = false;
      kernel.querySelector("button").setAttribute("aria-expanded", true);
    }
    element.scrollIntoView({ block: "center" });
  }

  readAddress() {
    const address = new URLSearchParams(location.hash.slice(1));
    const [key, span] = [address.get("select") ?? "", address.get("span")?.split("-").map(Number)];
    const element = this.elements.find((one) => one.dataset.key === key);
    const mark = span && timelines[span[0]]?.lanes[span[1]]?.marks[span[2]];
    if (mark) {
      this.choose(key, mark.label.name, span);
      timelines[span[0]].fit(mark, 8);
      this.scrollTo(timelines[span[0]].root);
    } else if (element) {
      this.chooseElement(element);
      this.scrollTo(element);
    }
  }
}

const selection = new PageSelection();
