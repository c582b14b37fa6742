const domNode = document.querySelector("main");
// With a validator's address, Swagger UI would call another host.
SwaggerUIBundle({ domNode, url: domNode.dataset.description, deepLinking: true, docExpansion: "none", validatorUrl: null, defaultModelsExpandDepth: -1 });
