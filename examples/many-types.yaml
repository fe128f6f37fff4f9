# Gives an owner to everything in three services. `tagwright stack` prints the rights and events that the function needs for it.
version: 1
catalogue: 2

resources:
  - name: who-made-it
    types: ["bedrock:*", "glue:*", "sagemaker:*", "!sagemaker:experiment*"]
    tags_if_missing: {Owner: "${creator}"}
