// On a narrow screen the stage is out of sight of the Play buttons, or its story runs off the bottom.
import { byId } from "./dom.js";

document.addEventListener("acted", () => {
  const stage = byId("stage");
  const { top } = stage.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 3) stage.scrollIntoView();
});
