"""The deferrer's weights, and the rows and regions that they are fitted on."""
