ingot_schemas(model network program)
