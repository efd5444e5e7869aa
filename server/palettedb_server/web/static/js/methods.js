// The search methods, in a few words each.

export const METHODS = {
  auto: "Verified copies first, then lookalikes.",
  copies: "Only the same picture, however it was edited.",
  similar: "Lookalikes by colour and texture, not by meaning.",
  region: "Pictures that contain the query as a part.",
  gmrf: "The texture of each palette colour, as published.",
  csd1: "Colours and where they lie, first variant.",
  csd2: "Colours and where they lie, second variant.",
  csd3: "Colours and where they lie, third variant.",
};

export const methodOptions = () => Object.keys(METHODS).map((name) => new Option(name, name));

export const verifies = (method) => ["auto", "copies", "region"].includes(method);
