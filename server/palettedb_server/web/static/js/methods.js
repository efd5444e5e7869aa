// The search methods, in a few words each.

export const METHODS = {
  auto: "Verified copies first, then lookalikes.",
  copies: "Only the same picture, however it was edited.",
  similar: "Lookalikes by colour and texture, not by meaning.",
  region: "Pictures that contain the query as a part.",
  gmrf: "The texture of each palette colour, as published.",
  csd1: "Colours, and how far each one spreads.",
  csd2: "Colours, and whether each is solid or speckled.",
  csd3: "Colours, and how each lies around its centre.",
};

export const methodOptions = () => Object.keys(METHODS).map((name) => new Option(name, name));

export const verifies = (method) => ["auto", "copies", "region"].includes(method);
