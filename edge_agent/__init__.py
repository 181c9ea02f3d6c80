"""The gateway service: meter messages in, appliance power, energy and theft scores out."""
