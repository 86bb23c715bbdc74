const reference = /** @type {HTMLElement} */ (document.getElementById("reference"));

/** @type {(options: object) => unknown} */
const showReference = Reflect.get(globalThis, "SwaggerUIBundle");

showReference({
  domNode: reference,
  url: reference.dataset.url,
  deepLinking: true,
  validatorUrl: null, // the default sends the document's address to a public service
});
