ingot_schemas(schema)
