// Streamlit drops the address's query on each change of page, and adds a second entry to the history when the script
// puts it back. Folding the two into one keeps Back at one press for each page.
if (!history.foldsQueries) {
  history.foldsQueries = true;
  const push = history.pushState.bind(history);
  history.pushState = (state, title, address) => {
    const samePage = new URL(address, location).pathname === location.pathname;
    const incomplete = !new URLSearchParams(location.search).has("run");
    (samePage && incomplete ? history.replaceState.bind(history) : push)(state, title, address);
  };
}
