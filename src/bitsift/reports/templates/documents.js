(() => {
  const PAGE_SIZE = 20;
  const {columns, names, groups} = JSON.parse(document.getElementById("listing").textContent);
  const [searchInput, filterSelect, orderSelect, list, moreButton, matchCount] =
    ["search", "filter", "order", "list", "more", "found"].map(id => document.getElementById(id));
  const subthemes = groups.findLast(group => group.is_finer);
  let searchIndex = null, matches = [];

  // Input text is inserted only as text nodes, never parsed as HTML.
  function createElement(tag, className, ...children) {
    const node = document.createElement(tag);
    node.className = className;
    node.append(...children);
    return node;
  }

  function highlightWords(text, words) {
    const keyWords = new Set(words);
    return text.split(/([\p{L}\p{M}\p{N}_]+)/u).map(
      part => keyWords.has(part.toLowerCase()) ? createElement("mark", "", part) : part);
  }

  function renderDocument(row) {
    const cluster = columns.cluster[row], confidence = columns.confidence[row];
    const words = columns.words[row] ? columns.words[row].split(", ") : [];
    const details = [cluster < 0 ? "no usable words" : `${cluster} ${names[cluster]}`];
    const subtheme = subthemes?.names[columns[subthemes.column][row]];
    if (subtheme && subtheme !== names[cluster]) details[0] += ` › ${subtheme}`;
    if (confidence !== null) details.push(`confidence ${confidence}%`);
    if (columns.likeNone?.[row]) details.push("like none of the clusters");
    if (columns.outlier?.[row]) details.push("outlier");
    const text = createElement("p", "text", ...highlightWords(columns.text[row], words));
    text.onclick = () => text.classList.add("open");
    return createElement("li", "",
      createElement("p", "aside", createElement("b", "", columns.id[row]), ` · ${details.join(" · ")} `,
        ...words.map(word => createElement("span", "chip", word))),
      text);
  }

  function showNextPage() {
    list.append(...matches.slice(list.children.length, list.children.length + PAGE_SIZE).map(renderDocument));
    moreButton.hidden = list.children.length >= matches.length;
  }

  function applyFilters() {
    const terms = searchInput.value.toLowerCase().split(/\s+/).filter(Boolean);
    const [column, value] = filterSelect.value.split(":");
    if (terms.length) {
      searchIndex ??= columns.text.map((text, row) => `${columns.id[row]} ${columns.words[row]} ${text}`.toLowerCase());
    }
    matches = [...columns.id.keys()].filter(row =>
      (column === "all" || columns[column][row] === Number(value))
      && terms.every(term => searchIndex[row].includes(term)));
    if (orderSelect.value !== "0") matches.sort((a, b) => orderSelect.value * (columns.confidence[a] - columns.confidence[b]));
    matchCount.textContent = `${matches.length.toLocaleString("en")} of ${columns.id.length.toLocaleString("en")} documents.`;
    list.replaceChildren();
    showNextPage();
  }

  searchInput.oninput = filterSelect.onchange = orderSelect.onchange = applyFilters;
  moreButton.onclick = showNextPage;
  document.addEventListener("click", event => {
    const link = event.target.closest("[data-show]");
    if (!link) return;
    event.preventDefault();
    [filterSelect.value, searchInput.value] = [link.dataset.show, ""];
    applyFilters();
    document.getElementById("documents").scrollIntoView();
  });
  const levelButtons = document.querySelectorAll("[data-expand]");
  for (const button of levelButtons) {
    button.onclick = () => {
      for (const node of document.querySelectorAll("#overview details")) {
        node.open = Number(node.dataset.level) < Number(button.dataset.expand);
      }
      for (const other of levelButtons) other.setAttribute("aria-pressed", other === button);
    };
  }
  applyFilters();
})();
