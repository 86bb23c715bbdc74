// On a narrow screen the stage is out of sight of the Play buttons.
import { byId } from "./dom.js";

document.addEventListener("acted", () => {
  const stage = byId("stage");
  if (stage.getBoundingClientRect().top < 0) stage.scrollIntoView();
});
