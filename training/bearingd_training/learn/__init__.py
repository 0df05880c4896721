"""From gateways' backups to a site's model, which is judged beside the one in use before it is written."""
