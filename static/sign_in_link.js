// The link in client.env ends in #now. It is opened on the hub's own machine, and so needs no confirmation.

if (location.hash === "#now") {
  document.querySelector("#by-link [name=now]").value = "1";
  document.getElementById("by-link").submit();
}
