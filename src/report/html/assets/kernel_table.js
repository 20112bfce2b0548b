// Sorts and filters a table of kernels, and opens its rows. Each kernel is a <tbody>: its row, then its details.

const FIRST_KERNELS = 15; // Shown until the reader asks for all.

class KernelTable {
  constructor(root) {
    this.table = root.querySelector("table");
    this.input = root.querySelector("input");
    this.count = root.querySelector("output");
    this.more = root.querySelector(".more");
    this.kernels = [...this.table.tBodies];
    this.showsAll = false;

    this.input.addEventListener("input", () => this.filter());
    this.more.addEventListener("click", () => {
      this.showsAll = !this.showsAll;
      this.filter();
    });
    for (const heading of this.table.tHead.rows[0].cells) heading.addEventListener("click", () => this.sort(heading));
    for (const kernel of this.kernels) {
      kernel.rows[0].addEventListener("click", () => this.setOpen(kernel, kernel.rows[1].hidden));
    }
    document.addEventListener("click", (event) => this.follow(event));
    selection.listen(() => this.kernels.filter((one) => one.rows[0].matches(".selected")).forEach((one) => this.reveal(one)));
    for (const box of root.querySelectorAll(".listing input")) {
      box.addEventListener("change", () => box.closest(".listing").classList.toggle("with-sass", box.checked));
    }
    this.filter();
  }

  reveal(kernel) {
    if (!kernel.hidden) return;
    this.input.value = "";
    this.showsAll = true;
    this.filter();
  }

  setOpen(kernel, isOpen) {
    kernel.rows[1].hidden = !isOpen;
    kernel.querySelector("button").setAttribute("aria-expanded", isOpen);
    const line = kernel.querySelector(".listing .guilty") ?? kernel.querySelector(".listing .hottest");
    if (line && isOpen) line.closest(".scrolls").scrollTop = line.offsetTop - 150;
  }

  // Text starts ascending and numbers descending. Unknown values come last either way.
  sort(heading) {
    const isText = heading.classList.contains("text");
    const before = heading.getAttribute("aria-sort");
    const ascends = before ? before === "descending" : isText;
    for (const cell of heading.parentNode.cells) cell.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascends ? "ascending" : "descending");

    const cellOf = (kernel) => kernel.rows[0].cells[heading.cellIndex];
    const isUnknown = (cell) => (isText ? ["", "-"].includes(cell.textContent) : !cell.dataset.value);
    const order = (a, b) => (isText ? a.textContent.localeCompare(b.textContent) : a.dataset.value - b.dataset.value);
    this.kernels.sort((first, second) => {
      const [a, b] = [cellOf(first), cellOf(second)];
      return isUnknown(a) - isUnknown(b) || (ascends ? order(a, b) : order(b, a)) || 0;
    });
    this.table.append(...this.kernels);
    this.filter();
  }

  filter() {
    const words = this.input.value.toLowerCase().split(/\s+/);
    let matches = 0;
    for (const kernel of this.kernels) {
      const cells = [...kernel.rows[0].querySelectorAll(".text")].map((cell) => cell.textContent);
      const text = [...cells, kernel.dataset.keywords].join(" ").toLowerCase();
      const isMatch = words.every((word) => text.includes(word));
      matches += isMatch;
      kernel.hidden = !isMatch || (!this.showsAll && matches > FIRST_KERNELS);
    }
    const shown = this.showsAll ? matches : Math.min(matches, FIRST_KERNELS);
    this.count.textContent = `${shown} of ${this.kernels.length} shown`;
    this.more.hidden = matches <= FIRST_KERNELS;
    this.more.textContent = this.showsAll ? "Show fewer" : `Show all ${matches}`;
  }

  // A link to a kernel, from a finding or a chart, opens it wherever the filter has put it.
  follow(event) {
    const target = event.target.closest("a")?.getAttribute("href");
    const kernel = this.kernels.find((one) => `#${one.id}` === target);
    if (!kernel) return;
    event.preventDefault();
    selection.chooseElement(kernel.rows[0]);
    this.reveal(kernel);
    this.setOpen(kernel, true);
    kernel.querySelector("button").focus({ preventScroll: true });
    kernel.scrollIntoView();
  }
}

for (const root of document.querySelectorAll(".kernels")) new KernelTable(root);

