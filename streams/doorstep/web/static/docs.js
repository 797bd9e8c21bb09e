// Without `validatorUrl: null`, Swagger UI would send the document's address to another host.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null });
