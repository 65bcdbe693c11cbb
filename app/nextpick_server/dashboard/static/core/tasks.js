// What the pages need to know of each task. Nothing else asks for a task's name.

const DATA_SET = { huggingface: "Hugging Face data set" };

const DEFAULTS = {
  /** What an annotator gives an item: the key of its editor. */
  label: null,
  /** Offered for a new pool under this text. */
  title: null,
  hasClasses: true,
  /** What the class balance counts, in the singular and, if irregular, the plural. */
  unit: ["item"],
  /** Whether a label marks places in the item. */
  hasParts: false,
  goals: [],
  /** The code of what its model is measured by. */
  metric: "accuracy",
  hasModel: false,
  hasControl: false,
  exportsPredictions: false,
  /** Whether a class can be suggested for a whole group. */
  namesGroups: false,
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
    hasModel: true,
    hasControl: true,
    exportsPredictions: true,
    namesGroups: true,
    formats: { ...DATA_SET, folders: "A folder for each class" },
  },
  multilabel: {
    label: "classes",
    title: "Any number of classes",
    unit: ["tag"],
    namesGroups: true,
    goals: ["model", "finish"],
    hasModel: true,
    formats: DATA_SET,
  },
  regression: {
    label: "number",
    metric: "r_squared",
    title: "A number",
    hasClasses: false,
    goals: ["model"],
    hasModel: true,
    formats: DATA_SET,
  },
  tokens: {
    label: "spans",
    title: "Spans in its text",
    unit: ["span"],
    goals: ["model", "finish"],
    hasParts: true,
    hasModel: true,
    formats: { ...DATA_SET, conll: "CoNLL" },
    metric: "span_f1",
    batchSize: 20,
  },
  detection: {
    label: "boxes",
    title: "Boxes in its image",
    unit: ["box", "boxes"],
    hasParts: true,
    formats: { ...DATA_SET, coco: "COCO", yolo: "YOLO", voc: "Pascal VOC" },
    batchSize: 10,
    boxUnit: "pixels",
  },
  segmentation: { unit: ["region"] },
};

/** Of a pool, or of a model. */
export const taskOf = ({ task }) => ({ ...DEFAULTS, ...TASKS[task] });

/** Whether the service trains a model for the pool. One for spans learns from the texts, so it needs an embedder. */
export const trainsModel = (pool) =>
  taskOf(pool).hasModel && (!taskOf(pool).hasParts || Boolean(pool.embedding));

/** Pairs of a task's name and its title. */
export const offeredTasks = () =>
  Object.entries(TASKS).flatMap(([name, { title }]) => (title ? [[name, title]] : []));
