"""The paper's committees: a fixed number of experts for each case, or all who could matter."""
