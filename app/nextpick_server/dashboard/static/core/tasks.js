// What the pages need to know of each task. Nothing else asks for a task's name.

const DATA_SET = { huggingface: "Hugging Face data set" };

const DEFAULTS = {
  /** What an annotator gives an item: the key of its editor. */
  label: null,
  /** Offered for a new pool under this text. */
  title: null,
  /** What the class balance counts. */
  unit: "item",
  goals: [],
  /** The code of what its model is measured by. */
  metric: "accuracy",
  /** The formats that training tools read. */
  formats: {},
  /** For a new pool. Proposals come with a ranking, so labels that are slow to give get a small batch. */
  batchSize: undefined,
  boxUnit: null,
};

const TASKS = {
  classification: {
    label: "class",
    title: "One class",
    goals: ["model", "finish", "find"],
    formats: { ...DATA_SET, folders: "A folder for each class" },
  },
  multilabel: {
    label: "classes",
    title: "Any number of classes",
    unit: "tag",
    goals: ["model", "finish"],
    formats: DATA_SET,
  },
  regression: {
    label: "number",
    metric: "r_squared",
    title: "A number",
    goals: ["model"],
    formats: DATA_SET,
  },
  tokens: {
    label: "spans",
    title: "Spans in its text",
    unit: "span",
    goals: ["model", "finish"],
    formats: { ...DATA_SET, conll: "CoNLL" },
    metric: "span_f1",
    batchSize: 20,
  },
  detection: {
    label: "boxes",
    title: "Boxes in its image",
    unit: "box",
    formats: { ...DATA_SET, coco: "COCO", yolo: "YOLO", voc: "Pascal VOC" },
    batchSize: 10,
    boxUnit: "pixels",
  },
  segmentation: { unit: "region" },
};

/** Of a pool, or of a model. */
export function taskOf({ task }) {
  const own = { ...DEFAULTS, ...TASKS[task] };
  return {
    ...own,
    hasClasses: own.label !== "number",
    /** Only then are there predictions to list and export, and a random control. */
    isOneClass: own.label === "class",
    /** Whether a class can be suggested for a whole group. */
    namesGroups: ["class", "classes"].includes(own.label),
    /** Whether a label marks places in the item. */
    hasParts: ["spans", "boxes"].includes(own.label),
    hasModel: own.goals.length > 0,
  };
}

/** Whether the service trains a model for the pool. One for spans learns from the texts, so it needs an embedder. */
export const trainsModel = (pool) =>
  taskOf(pool).hasModel && (!taskOf(pool).hasParts || Boolean(pool.embedding));

/** Pairs of a task's name and its title. */
export const offeredTasks = () =>
  Object.entries(TASKS).flatMap(([name, { title }]) => (title ? [[name, title]] : []));
