const FIRST_ROWS = 15;
// By a table's id, the function that opens the row with a name.
const openers = new Map();

// Text matches anywhere in a name. With * or ?, it is a pattern for the whole name.
function matcher(typed) {
  const hex = characters => [...new TextEncoder().encode(characters)].map(byte => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
  const text = typed.replace(/[^\S ]|\p{Default_Ignorable_Code_Point}| +$/gu, hex);
  if (!/[*?]/.test(text)) return name => [typed, text].some(it => name.toLowerCase().includes(it.toLowerCase()));
  const glob = new RegExp(`^${text.replace(/[^\w*?]/g, "\\$&").replace(/\*+/g, ".*").replaceAll("?", ".")}$`, "is");
  return name => glob.test(name);
}

// A column is a heading, the value to sort by, and how to show it. Only the rows in sight are built.
// `whole` is the number of rows before the table was cut, and whether there were still more.
function table(title, rows, columns, { detail, whole: [total, hasMore] = [rows.length, false], elsewhere } = {}) {
  if (!rows.length) return null;
  columns = columns.filter(([, value]) => rows.some(row => value(row) != null));
  const id = title.toLowerCase().replaceAll(" ", "-");
  const nameOf = row => String(columns[0][1](row));
  const isCut = hasMore || total > rows.length;
  const [body, tally, more] = [html("tbody"), html("span", { class: "soft tally" }), html("button", { class: "more" }, "Show more")];
  const hint = html("p", { class: "soft", role: "status" });
  const search = html("input", { type: "search", placeholder: "Text or pattern*", "aria-label": `Search ${title}`, oninput: () => draw() });
  let [order, limit] = [[...rows], FIRST_ROWS];

  const line = row => {
    const [name, ...cells] = columns.map(([, value, format]) => format
      ? html("td", null, known(value(row), shown => format(shown, row)))
      : html("td", { class: "name left" }, value(row) === "" ? '""' : value(row)));
    if (!detail) return html("tr", { tabindex: -1 }, name, cells);
    const button = html("button", { class: "opener", "aria-expanded": false }, [...name.childNodes]);
    name.append(button);
    const onclick = ({ currentTarget: element }) => {
      const wasOpen = button.ariaExpanded === "true";
      button.ariaExpanded = !wasOpen;
      if (wasOpen) element.nextSibling.remove();
      else element.after(html("tr", { class: "detail" }, html("td", { colspan: columns.length }, html("div", null, detail(row)))));
    };
    return html("tr", { class: "opens", onclick }, name, cells);
  };
  const focus = element => (element.querySelector("button") ?? element).focus();
  const draw = (matches = matcher(search.value)) => {
    const matching = order.filter(row => columns.some(([, value, format], index) => (!format || !index) && value(row) != null && matches(String(value(row)))));
    body.replaceChildren(...matching.slice(0, limit).map(line));
    const top = `the top ${count(rows.length)} of ${hasMore ? "at least " : ""}${count(Math.max(total, rows.length))}`;
    const shown = `${count(Math.min(limit, matching.length))} of ${isCut && !search.value ? top : count(matching.length)}`;
    tally.textContent = matching.length > 0 && (rows.length > FIRST_ROWS || isCut) ? ` ${shown}` : "";
    const bounds = isCut ? [`This page holds only ${top}. `, elsewhere && ["Search all with ", html("code", null, elsewhere(search.value))]] : [];
    hint.replaceChildren(search.value && html("span", null, !matching.length && "Nothing here matches. ", bounds));
    more.hidden = matching.length <= limit;
    more.onclick = () => {
      const first = limit;
      limit += 200;
      draw(matches);
      focus(body.children[first]);
    };
  };
  const sortBy = value => event => {
    const heading = event.target.parentNode;
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = sign < 0 ? "descending" : "ascending";
    order.sort((a, b) => (value(a) == null) - (value(b) == null) || sign * ((value(a) > value(b)) - (value(a) < value(b))));
    draw();
  };
  const open = name => () => {
    search.value = "";
    const index = order.findIndex(row => nameOf(row) === name);
    limit = Math.max(limit, index + 1);
    draw();
    const element = body.children[index];
    element.click();
    element.scrollIntoView({ block: "center" });
    focus(element);
  };
  openers.set(id, name => rows.some(row => nameOf(row) === name) && open(name));
  const headings = columns.map(([heading, value, format]) => html("th", { class: format ? null : "left" }, html("button", { onclick: sortBy(value) }, heading)));
  draw();
  return html("section", { id },
    html("div", { class: "tools" }, html("h2", null, title, tally), (rows.length > 5 || isCut) && search),
    html("div", { class: "scroll" }, html("table", null, html("thead", null, html("tr", null, headings)), body)), hint, more);
}

// Nothing if the page has no such row.
function rowLink(id, name) {
  const onclick = openers.get(id)?.(name);
  return onclick && html("button", { class: "link name", onclick }, name);
}
