"""Says which resource types are tested against which emulator."""

import yaml

from .programs import ROOT

# The types that each emulator runs, by the emulator's name. The catalogue takes its evidence from the same file.
RUNS_ON = yaml.safe_load((ROOT / "catalogue/evidence.yaml").read_text())["emulator"]

# The first edition's types that moto cannot test, each with the reason ("it" is moto).
MOTO_LACKS = {
    "airflow:environment": "it has no such service",
    "apigateway:restapis": "it has the tag calls only for stages",
    "ec2:launch-template": "it describes one with the tags that it was made with",
    "eks:cluster": "it removes only one of the keys that a call names",
    "kafka:cluster": "its ARNs are not of AWS's form",
    "mq:broker": "its ARNs are not of AWS's form",
}
